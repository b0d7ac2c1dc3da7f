// RUN: stickle-opt %s --expand-recurrent | FileCheck %s --implicit-check-not=nn.recurrent

!x = tensor<5x2x3xf32>
!w = tensor<1x12x3xf32>
!r = tensor<1x12x4xf32>
!b = tensor<1x24xf32>
!h = tensor<1x2x4xf32>
!y = tensor<5x1x2x4xf32>

// The input is multiplied by its weights once, before the loop.
// CHECK-LABEL: @sequence
// CHECK: "reduction"
// CHECK: scf.for {{.*}} -> ({{.*}}tensor<5x1x2x4xf32>)
// CHECK: nn.sigmoid
// CHECK: math.tanh
// CHECK: tensor.insert_slice
func.func @sequence(%x: !x, %w: !w, %r: !r, %b: !b, %h: !h, %y: !y) -> !y {
  %all, %last = nn.recurrent gru forward %x, %w, %r, %b, %h outs(%y, %h)
      : (!x, !w, !r, !b, !h, !y, !h) -> (!y, !h)
  return %all : !y
}

// A sequence that nothing reads is not written.
// CHECK-LABEL: @last_state
// CHECK: scf.for
// CHECK-NOT: tensor.insert_slice
func.func @last_state(%x: !x, %w: !w, %r: !r, %b: !b, %h: !h, %y: !y) -> !h {
  %all, %last = nn.recurrent gru forward %x, %w, %r, %b, %h outs(%y, %h)
      : (!x, !w, !r, !b, !h, !y, !h) -> (!y, !h)
  return %last : !h
}
