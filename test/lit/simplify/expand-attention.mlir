// RUN: stickle-opt %s --expand-attention=nnpa=z16 | FileCheck %s --implicit-check-not=nn.attention

// Each head of keys serves two heads of queries, and the span becomes a mask.
// CHECK-LABEL: @main
// CHECK: tensor<1x2x2x40x16xf32> to tensor<1x4x40x16xf32>
// CHECK: "reduction"
// CHECK: arith.cmpi slt
// CHECK: arith.select
// CHECK: linalg.softmax dimension(3)
// CHECK: "reduction"
!q = tensor<1x4x3x16xf32>
!k = tensor<1x2x40x16xf32>
!y = tensor<1x3x4x16xf32>
func.func @main(%q: !q, %k: !k, %v: !k, %ends: tensor<1x3xi64>, %start: !y) -> !y {
  %y = nn.attention %q, %k, %v ends %ends zeroed none outs(%start) {
  ^bb0(%product: f32):
    nn.score %product : f32
  } : (!q, !k, !k, tensor<1x3xi64>, !y) -> !y
  return %y : !y
}
