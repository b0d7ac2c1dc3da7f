// RUN: stickle-opt %s --share-heads | FileCheck %s

!few = tensor<1x2x40x16xf32>
!all = tensor<1x6x40x16xf32>
!q = tensor<1x6x30x16xf32>
!y = tensor<1x30x6x16xf32>
#each = affine_map<(b, h, k, d) -> (b, h, k, d)>

// CHECK-LABEL: @repeated
// CHECK: tensor.extract_slice {{.*}} [1, 2, 40, 16] [1, 3, 1, 1]
// CHECK: nn.attention
func.func @repeated(%q: !q, %few: !few, %start: !y) -> !y {
  %empty = tensor.empty() : !all
  %all = linalg.generic {indexing_maps = [affine_map<(b, h, k, d) -> (b, h floordiv 3, k, d)>, #each],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%few : !few) outs(%empty : !all) {
  ^bb0(%element: f32, %out: f32):
    linalg.yield %element : f32
  } -> !all
  %y = nn.attention %q, %all, %all zeroed none outs(%start) {
  ^bb0(%product: f32):
    nn.score %product : f32
  } : (!q, !all, !all, !y) -> !y
  return %y : !y
}

// Heads that take turns are no group.
// CHECK-LABEL: @tiled
// CHECK-NOT: tensor.extract_slice
func.func @tiled(%q: !q, %few: !few, %start: !y) -> !y {
  %empty = tensor.empty() : !all
  %all = linalg.generic {indexing_maps = [affine_map<(b, h, k, d) -> (b, h mod 2, k, d)>, #each],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%few : !few) outs(%empty : !all) {
  ^bb0(%element: f32, %out: f32):
    linalg.yield %element : f32
  } -> !all
  %y = nn.attention %q, %all, %all zeroed none outs(%start) {
  ^bb0(%product: f32):
    nn.score %product : f32
  } : (!q, !all, !all, !y) -> !y
  return %y : !y
}
