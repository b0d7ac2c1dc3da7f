// RUN: stickle-opt %s --split-input-file --normalize --select-microkernels --clean-up --decompose \
// RUN:   --outline-kernels | FileCheck %s

// Both axes become one loop of vectors, and both ops one kernel.
// CHECK-LABEL: @main
// CHECK: nn.launch
// CHECK-NOT: nn.launch
// CHECK: func.func private
// CHECK: arith.addf {{.*}} : vector<16xf32>
// CHECK-NEXT: math.tanh {{.*}} : vector<16xf32>
!matrix = tensor<64x3xf32>
func.func @main(%a: !matrix, %b: !matrix) -> !matrix {
  %empty = tensor.empty() : !matrix
  %sum = linalg.add ins(%a, %b : !matrix, !matrix) outs(%empty : !matrix) -> !matrix
  %y = linalg.tanh ins(%sum : !matrix) outs(%empty : !matrix) -> !matrix
  return %y : !matrix
}

// -----

// A transpose is loaded in squares, and turned in registers.
// CHECK-LABEL: @main
// CHECK-COUNT-8: llvm.load {{.*}} -> vector<8xf32>
// CHECK: vector.shuffle
func.func @main(%x: tensor<64x32xf32>) -> tensor<32x64xf32> {
  %empty = tensor.empty() : tensor<32x64xf32>
  %y = linalg.transpose ins(%x : tensor<64x32xf32>) outs(%empty : tensor<32x64xf32>) permutation = [1, 0]
  return %y : tensor<32x64xf32>
}

// -----

// Three channels are three vectors of pixels, which are interleaved in registers.
// CHECK-LABEL: @main
// CHECK-COUNT-3: llvm.load {{.*}} -> vector<8xf32>
// CHECK: vector.shuffle
// CHECK-COUNT-3: llvm.store {{.*}} : vector<8xf32>
func.func @main(%x: tensor<3x64xf32>) -> tensor<64x3xf32> {
  %empty = tensor.empty() : tensor<64x3xf32>
  %y = linalg.transpose ins(%x : tensor<3x64xf32>) outs(%empty : tensor<64x3xf32>) permutation = [1, 0]
  return %y : tensor<64x3xf32>
}

// -----

// The interior of a pad is a plain copy, and only the borders are tested.
// CHECK-LABEL: @main
// CHECK: func.func private
// CHECK-NOT: arith.cmpi
// CHECK: llvm.store {{.*}} : vector<16xf32>
// CHECK: arith.cmpi ult
// CHECK: llvm.store {{.*}} : f32
func.func @main(%x: tensor<9x64xf32>, %filler: f32) -> tensor<9x68xf32> {
  %y = tensor.pad %x low[0, 2] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<9x64xf32> to tensor<9x68xf32>
  return %y : tensor<9x68xf32>
}

// -----

// Threads share the parts of a long sum, and a second kernel adds those up.
// CHECK-LABEL: @main
// CHECK: %[[PARTS:.*]] = nn.launch {{.*}} tensor<64xf32>
// CHECK: nn.launch {{.*}}%[[PARTS]]
func.func @main(%x: tensor<1048576xf32>, %start: tensor<f32>) -> tensor<f32> {
  %y = linalg.reduce { arith.addf } ins(%x : tensor<1048576xf32>) outs(%start : tensor<f32>) dimensions = [0]
  return %y : tensor<f32>
}
