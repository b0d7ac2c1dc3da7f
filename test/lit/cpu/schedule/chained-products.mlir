// RUN: stickle-opt %s --split-input-file --normalize --select-microkernels --clean-up --decompose \
// RUN:   --outline-kernels | FileCheck %s

// A work item is one head's queries.
// CHECK-LABEL: @main
// CHECK: nn.launch @{{.*}} items %c4
// CHECK-NOT: nn.launch
!heads = tensor<4x32x32xf32>
func.func @main(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %zeros = arith.constant dense<0.0> : !heads
  %scores = linalg.batch_matmul ins(%q, %k : !heads, !heads) outs(%zeros : !heads) -> !heads
  %weights = linalg.softmax dimension(2) ins(%scores : !heads) outs(%zeros : !heads) -> !heads
  %y = linalg.batch_matmul ins(%weights, %v : !heads, !heads) outs(%zeros : !heads) -> !heads
  return %y : !heads
}

// -----

// Scores that something else reads must reach memory.
// CHECK-LABEL: @main
// CHECK-COUNT-3: nn.launch
!heads = tensor<4x32x32xf32>
func.func @main(%q: !heads, %k: !heads, %v: !heads) -> (!heads, !heads) {
  %zeros = arith.constant dense<0.0> : !heads
  %scores = linalg.batch_matmul ins(%q, %k : !heads, !heads) outs(%zeros : !heads) -> !heads
  %weights = linalg.softmax dimension(2) ins(%scores : !heads) outs(%zeros : !heads) -> !heads
  %y = linalg.batch_matmul ins(%weights, %v : !heads, !heads) outs(%zeros : !heads) -> !heads
  return %y, %scores : !heads, !heads
}
