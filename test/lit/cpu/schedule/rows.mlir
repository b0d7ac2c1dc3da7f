// RUN: stickle-opt %s --split-input-file --normalize --select-microkernels --clean-up --decompose \
// RUN:   --outline-kernels | FileCheck %s

// A softmax's two reductions and its maps are one kernel, with a work item for each row.
// CHECK-LABEL: @main
// CHECK: nn.launch @{{.*}} items %c37
// CHECK-NOT: nn.launch
!matrix = tensor<37x64xf32>
func.func @main(%x: !matrix) -> !matrix {
  %y = linalg.softmax dimension(1) ins(%x : !matrix) outs(%x : !matrix) -> !matrix
  return %y : !matrix
}

// -----

// Down the columns, vectors run across many sums at once, and there is no row to keep.
// CHECK-LABEL: @main
// CHECK-COUNT-3: nn.launch
!matrix = tensor<37x64xf32>
func.func @main(%x: !matrix) -> !matrix {
  %y = linalg.softmax dimension(0) ins(%x : !matrix) outs(%x : !matrix) -> !matrix
  return %y : !matrix
}
