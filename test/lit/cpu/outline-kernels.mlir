// RUN: stickle-opt %s --split-input-file --normalize --select-unpacked --decompose --outline-kernels | FileCheck %s

// Two equal layers are two launches of one kernel, each with its activation.
// CHECK-LABEL: @main
// CHECK: nn.launch @[[LAYER:[a-z_0-9]*]]
// CHECK: nn.launch @[[LAYER]]
// CHECK-NOT: nn.launch
// CHECK: vector.fma {{.*}} : vector<8xf32>
!matrix = tensor<32x32xf32>
func.func @main(%x: !matrix, %w: !matrix, %start: !matrix) -> !matrix {
  %empty = tensor.empty() : !matrix
  %a = linalg.matmul ins(%x, %w : !matrix, !matrix) outs(%start : !matrix) -> !matrix
  %b = linalg.tanh ins(%a : !matrix) outs(%empty : !matrix) -> !matrix
  %c = linalg.matmul ins(%b, %w : !matrix, !matrix) outs(%start : !matrix) -> !matrix
  %d = linalg.tanh ins(%c : !matrix) outs(%empty : !matrix) -> !matrix
  return %d : !matrix
}

// -----

// Consecutive rows need no copy.
// CHECK-LABEL: @main
// CHECK-NOT: nn.launch
// CHECK: nn.view %arg0
func.func @main(%x: tensor<9x4xf32>) -> tensor<2x4xf32> {
  %rows = tensor.extract_slice %x[3, 0] [2, 4] [1, 1] : tensor<9x4xf32> to tensor<2x4xf32>
  return %rows : tensor<2x4xf32>
}
