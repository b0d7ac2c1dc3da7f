// RUN: stickle-opt %s -split-input-file -verify-diagnostics

func.func @main(%x: tensor<8x9xf32>) {
  // expected-error @below {{takes 'saturation' or 'no_saturation', but not both}}
  %s = "zhigh.Stick"(%x) {saturation = -1 : si64, no_saturation = -1 : si64}
      : (tensor<8x9xf32>) -> tensor<*xf16>
  return
}

// -----

func.func @main(%x: tensor<*xf16>) {
  // expected-error @below {{needs a positive clip that DLFLOAT16 can hold}}
  %y = "zhigh.Relu"(%x) {clip = 1.0e-12 : f32} : (tensor<*xf16>) -> tensor<*xf16>
  return
}

// -----

func.func @main(%x: tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>, %shape: tensor<3xi64>) {
  // expected-error @below {{needs a layout that fits its number of sizes}}
  %y = "zhigh.Reshape"(%x, %shape)
      : (tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>, tensor<3xi64>) -> tensor<*xf16>
  return
}

// -----

func.func @main(%x: tensor<8x9xf32>) {
  // expected-error @below {{cannot give a tensor of rank 2 the layout NHWC}}
  %s = "zhigh.Stick"(%x) {layout = "NHWC"} : (tensor<8x9xf32>) -> tensor<*xf16>
  return
}

// -----

// expected-error @below {{unknown dataLayout "5D"}}
func.func private @main(tensor<8xf16, #zhigh.layout<{dataLayout = "5D"}>>)

// -----

!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%x: !matrix, %none: none) {
  // expected-error @below {{needs Y's side of the shared dimension to be 9, but it is 8}}
  %p = "zhigh.MatMul"(%x, %x, %none) : (!matrix, !matrix, none) -> tensor<*xf16>
  return
}

// -----

!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%x: !matrix) {
  // expected-error @below {{'op_type' failed to satisfy constraint: REDUCE_OP_MAXIMUM}}
  %m = "zhigh.ReduceMax"(%x) {op_type = "REDUCE_OP_MINIMUM"} : (!matrix) -> tensor<*xf16>
  return
}

// -----

!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%x: !matrix) {
  // expected-error @below {{needs dimension 1 of the result to be 1, but it is 9}}
  %m = "zhigh.ReduceMin"(%x) : (!matrix) -> !matrix
  return
}

// -----

!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%x: !matrix) {
  // expected-error @below {{with the rank of its layout: 3DS}}
  %m = "zhigh.Softmax"(%x) : (!matrix) -> !matrix
  return
}

// -----

func.func @main() {
  // expected-error @below {{has a value of 16 bytes, but its type takes 4096}}
  %c = "zhigh.StickifiedConstant"() {value = dense<0> : tensor<16xi8>}
      : () -> tensor<8xf16, #zhigh.layout<{dataLayout = "1D"}>>
  return
}

// -----

func.func @main(%x: memref<2048xf16>, %shape: memref<2xi64>) {
  // expected-error @below {{needs a shape of 3 or 4 sizes}}
  "zlow.matmul"(%x, %x, %x, %shape, %x)
      : (memref<2048xf16>, memref<2048xf16>, memref<2048xf16>, memref<2xi64>, memref<2048xf16>) -> ()
  return
}

// -----

func.func @main(%x: memref<2048xf16>, %shape: memref<2xi64>) {
  // expected-error @below {{needs an alpha from 0 to 1}}
  "zlow.leakyrelu"(%x, %shape, %x) {layout = "2D", alpha = 2.0 : f32}
      : (memref<2048xf16>, memref<2xi64>, memref<2048xf16>) -> ()
  return
}
