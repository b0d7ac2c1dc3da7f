// RUN: stickle-opt %s --find-spans | FileCheck %s

!q = tensor<1x4x30x16xf32>
!k = tensor<1x4x40x16xf32>
!y = tensor<1x30x4x16xf32>
!mask = tensor<1x1x30x40xf32>
!bias = tensor<1x4x30x40xf32>

// CHECK-LABEL: @mask
// CHECK: linalg.generic {{.*}}nn.recompute
// CHECK: %[[SURVEY:.*]]:7 = linalg.generic
// CHECK: nn.attention {{.*}} begins %[[SURVEY]]#0 ends %[[SURVEY]]#1 limits {{.*}} flat
func.func @mask(%q: !q, %k: !k, %start: !y) -> !y {
  %empty = tensor.empty() : !mask
  %mask = linalg.generic {indexing_maps = [affine_map<(b, h, q, k) -> (b, h, q, k)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%empty : !mask) {
  ^bb0(%out: f32):
    %query = linalg.index 2 : index
    %key = linalg.index 3 : index
    %visible = arith.cmpi sle, %key, %query : index
    %zero = arith.constant 0.0 : f32
    %low = arith.constant -1.0e4 : f32
    %penalty = arith.select %visible, %zero, %low : f32
    linalg.yield %penalty : f32
  } -> !mask
  %y = nn.attention %q, %k, %k terms(%mask) zeroed none outs(%start) {
  ^bb0(%product: f32, %penalty: f32):
    %score = arith.addf %product, %penalty : f32
    nn.score %score : f32
  } : (!q, !k, !k, !mask, !y) -> !y
  return %y : !y
}

// A score of zero says nothing of the others, if the term multiplies.
// CHECK-LABEL: @factor
// CHECK-NOT: limits
func.func @factor(%q: !q, %k: !k, %mask: !mask, %start: !y) -> !y {
  %y = nn.attention %q, %k, %k terms(%mask) zeroed none outs(%start) {
  ^bb0(%product: f32, %factor: f32):
    %score = arith.mulf %product, %factor : f32
    nn.score %score : f32
  } : (!q, !k, !k, !mask, !y) -> !y
  return %y : !y
}

// The heads share their spans.
// CHECK-LABEL: @bias_for_each_head
// CHECK-NOT: limits
func.func @bias_for_each_head(%q: !q, %k: !k, %bias: !bias, %start: !y) -> !y {
  %y = nn.attention %q, %k, %k terms(%bias) zeroed none outs(%start) {
  ^bb0(%product: f32, %term: f32):
    %score = arith.addf %product, %term : f32
    nn.score %score : f32
  } : (!q, !k, !k, !bias, !y) -> !y
  return %y : !y
}
