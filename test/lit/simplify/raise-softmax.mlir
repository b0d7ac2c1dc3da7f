// RUN: stickle compile %s --emit raise-softmax -o - \
// RUN:   | FileCheck %s --implicit-check-not=linalg.softmax

!t = tensor<8x8xf32>

func.func @main(%x: !t) -> (!t, !t) {
  %shift = arith.constant dense<0> : tensor<1xi8>
  %max = tosa.reduce_max %x {axis = 1 : i32} : (!t) -> tensor<8x1xf32>
  %centered = tosa.sub %x, %max : (!t, tensor<8x1xf32>) -> !t
  %weights = tosa.exp %centered : (!t) -> !t
  %sum = tosa.reduce_sum %weights {axis = 1 : i32} : (!t) -> tensor<8x1xf32>
  %inverse = tosa.reciprocal %sum : (tensor<8x1xf32>) -> tensor<8x1xf32>
  // CHECK: linalg.softmax dimension(1)
  %softmax = tosa.mul %weights, %inverse, %shift : (!t, tensor<8x1xf32>, tensor<1xi8>) -> !t

  // A sum along another axis than the maximum's makes no softmax.
  %columns = tosa.reduce_sum %weights {axis = 0 : i32} : (!t) -> tensor<1x8xf32>
  %scales = tosa.reciprocal %columns : (tensor<1x8xf32>) -> tensor<1x8xf32>
  // CHECK: arith.mulf
  %other = tosa.mul %weights, %scales, %shift : (!t, tensor<1x8xf32>, tensor<1xi8>) -> !t
  return %softmax, %other : !t, !t
}
