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
