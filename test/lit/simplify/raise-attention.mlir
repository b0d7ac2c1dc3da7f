// RUN: stickle-opt %s --normalize --raise-attention | FileCheck %s

!heads = tensor<4x32x32xf32>
#left = affine_map<(b, m, n, k) -> (b, m, k)>
#keys = affine_map<(b, m, n, k) -> (b, n, k)>
#result = affine_map<(b, m, n, k) -> (b, m, n)>

// One batch loop is the batch, with a single head.
// CHECK-LABEL: @plain
// CHECK-NOT: linalg.softmax
// CHECK: nn.attention
// CHECK: -> tensor<4x32x1x32xf32>
func.func @plain(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %zeros = arith.constant dense<0.0> : !heads
  %scores = linalg.batch_matmul indexing_maps = [#left, #keys, #result]
      ins(%q, %k : !heads, !heads) outs(%zeros : !heads) -> !heads
  %weights = linalg.softmax dimension(2) ins(%scores : !heads) outs(%zeros : !heads) -> !heads
  %y = linalg.batch_matmul ins(%weights, %v : !heads, !heads) outs(%zeros : !heads) -> !heads
  return %y : !heads
}

// The softmax must run along the keys.
// CHECK-LABEL: @along_queries
// CHECK-NOT: nn.attention
func.func @along_queries(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %zeros = arith.constant dense<0.0> : !heads
  %scores = linalg.batch_matmul indexing_maps = [#left, #keys, #result]
      ins(%q, %k : !heads, !heads) outs(%zeros : !heads) -> !heads
  %weights = linalg.softmax dimension(1) ins(%scores : !heads) outs(%zeros : !heads) -> !heads
  %y = linalg.batch_matmul ins(%weights, %v : !heads, !heads) outs(%zeros : !heads) -> !heads
  return %y : !heads
}

// Scores that something else reads must reach memory.
// CHECK-LABEL: @shared_scores
// CHECK-NOT: nn.attention
func.func @shared_scores(%q: !heads, %k: !heads, %v: !heads) -> (!heads, !heads) {
  %zeros = arith.constant dense<0.0> : !heads
  %scores = linalg.batch_matmul indexing_maps = [#left, #keys, #result]
      ins(%q, %k : !heads, !heads) outs(%zeros : !heads) -> !heads
  %weights = linalg.softmax dimension(2) ins(%scores : !heads) outs(%zeros : !heads) -> !heads
  %y = linalg.batch_matmul ins(%weights, %v : !heads, !heads) outs(%zeros : !heads) -> !heads
  return %y, %scores : !heads, !heads
}

// The schedules read a key as one run.
// CHECK-LABEL: @transposed_keys
// CHECK-NOT: nn.attention
func.func @transposed_keys(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %zeros = arith.constant dense<0.0> : !heads
  %scores = linalg.batch_matmul ins(%q, %k : !heads, !heads) outs(%zeros : !heads) -> !heads
  %weights = linalg.softmax dimension(2) ins(%scores : !heads) outs(%zeros : !heads) -> !heads
  %y = linalg.batch_matmul ins(%weights, %v : !heads, !heads) outs(%zeros : !heads) -> !heads
  return %y : !heads
}
