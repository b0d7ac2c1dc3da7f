// RUN: stickle-opt %s -split-input-file -verify-diagnostics -lower-to-zlow -clean-up | FileCheck %s

// A stickified tensor becomes its buffer: 70 columns take two sticks, and 4 rows one page.
// CHECK-LABEL: func @main(%arg0: tensor<4x70xf32>)
// CHECK: zlow.encode
// CHECK: zlow.buffers {{.*}} outs(%{{.*}} : tensor<1x2x1x32x64xi16>)
// CHECK: "zlow.invsqrt"({{.*}}) <{epsilon = 2.500000e-01 : f32, layout = "2D"}>
// CHECK: zlow.decode
// CHECK-NOT: zhigh
!matrix = tensor<4x70xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%x: tensor<4x70xf32>) -> tensor<4x70xf32> {
  %s = "zhigh.Stick"(%x) : (tensor<4x70xf32>) -> !matrix
  %r = "zhigh.InvSqrt"(%s) {epsilon = 0.25 : f32} : (!matrix) -> !matrix
  %y = "zhigh.Unstick"(%r) : (!matrix) -> tensor<4x70xf32>
  return %y : tensor<4x70xf32>
}

// -----

// Sizes that only a call can compare are checked, and ScaleShift is zDNN's batch norm.
// CHECK-LABEL: func @main(%arg0: tensor<4x?xf32>
// CHECK: nn.check {{.*}}dimension 0 of a is {}, but must be {}
// CHECK: "zlow.batchnorm"
!matrix = tensor<4x?xf16, #zhigh.layout<{dataLayout = "2D"}>>
!row = tensor<?xf16, #zhigh.layout<{dataLayout = "1D"}>>
func.func @main(%x: tensor<4x?xf32>, %a: tensor<?xf32>) -> tensor<4x?xf32> {
  %s = "zhigh.Stick"(%x) : (tensor<4x?xf32>) -> !matrix
  %t = "zhigh.Stick"(%a) : (tensor<?xf32>) -> !row
  %r = "zhigh.ScaleShift"(%s, %t, %t) : (!matrix, !row, !row) -> !matrix
  %y = "zhigh.Unstick"(%r) : (!matrix) -> tensor<4x?xf32>
  return %y : tensor<4x?xf32>
}

// -----

!row = tensor<8xf16, #zhigh.layout<{dataLayout = "1D"}>>
func.func @main(%x: !row) -> tensor<8xf32> {
  // expected-error @below {{needs each stickified operand to come from a ZHigh op}}
  %y = "zhigh.Unstick"(%x) : (!row) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

!row = tensor<8xf16, #zhigh.layout<{dataLayout = "1D"}>>
func.func @main(%x: tensor<8xf32>) -> !row {
  %s = "zhigh.Stick"(%x) : (tensor<8xf32>) -> !row
  // expected-error @below {{cannot take a stickified tensor; unstick it first}}
  return %s : !row
}

// -----

// An empty tensor has no element to slice from its buffer.
// CHECK-LABEL: func @main(%arg0: tensor<0x9xf32>)
// CHECK-NOT: tensor.extract_slice
!matrix = tensor<0x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%x: tensor<0x9xf32>) -> tensor<0x9xf32> {
  %s = "zhigh.Stick"(%x) : (tensor<0x9xf32>) -> !matrix
  %y = "zhigh.Unstick"(%s) : (!matrix) -> tensor<0x9xf32>
  return %y : tensor<0x9xf32>
}
