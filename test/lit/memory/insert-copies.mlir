// RUN: stickle-opt %s --insert-copies | FileCheck %s --implicit-check-not=linalg.copy

!t = tensor<8xf32>

// The caller's input is never written.
// CHECK-LABEL: @input
// CHECK: %[[COPY:.*]] = linalg.copy ins(%arg0
// CHECK-NEXT: nn.call "update" outs(%[[COPY]]
func.func @input(%x: !t) -> !t {
  %y = nn.call "update" outs(%x : !t) {alignment = 1} -> !t
  return %y : !t
}

// %a is read after its update, through a view. Nothing reads %b again, so it is updated in place.
// CHECK-LABEL: @still_needed
// CHECK: %[[A:.*]] = nn.call "write"
// CHECK: %[[COPY:.*]] = linalg.copy ins(%[[A]]
// CHECK-NEXT: %[[B:.*]] = nn.call "update" outs(%[[COPY]]
// CHECK-NEXT: nn.call "update" outs(%[[B]]
func.func @still_needed() -> (tensor<4xf32>, !t) {
  %c0 = arith.constant 0 : index
  %new = tensor.empty() : !t
  %a = nn.call "write" outs(%new : !t) {alignment = 1} -> !t
  %half = nn.view %a at %c0 [] : !t to tensor<4xf32>
  %b = nn.call "update" outs(%a : !t) {alignment = 1} -> !t
  %c = nn.call "update" outs(%b : !t) {alignment = 1} -> !t
  return %half, %c : tensor<4xf32>, !t
}

// An input is aligned for its elements only.
// CHECK-LABEL: @alignment
// CHECK: nn.call "floats" ins(%arg0
// CHECK: %[[COPY:.*]] = linalg.copy ins(%arg0
// CHECK-NEXT: nn.call "pages" ins(%[[COPY]]
func.func @alignment(%x: !t) {
  nn.call "floats" ins(%x : !t) {alignment = 4}
  nn.call "pages" ins(%x : !t) {alignment = 4096}
  return
}
