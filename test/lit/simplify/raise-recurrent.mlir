// RUN: stickle-opt %s --raise-recurrent='nnpa=z16' | FileCheck %s
// RUN: stickle-opt %s --raise-recurrent | FileCheck %s --check-prefix=CPU

!x = tensor<5x2x4xf32>
!w = tensor<4x4xf32>
!h = tensor<2x4xf32>
#each = {indexing_maps = [affine_map<(b, j) -> (b, j)>, affine_map<(b, j) -> (b, j)>,
                          affine_map<(b, j) -> (b, j)>, affine_map<(b, j) -> (b, j)>],
         iterator_types = ["parallel", "parallel"]}
#product = {indexing_maps = [affine_map<(b, j, k) -> (b, k)>, affine_map<(b, j, k) -> (k, j)>,
                             affine_map<(b, j, k) -> (b, j)>],
            iterator_types = ["parallel", "parallel", "reduction"]}

// A GRU whose three gates share their weights. The loop stays only for its check.
// CHECK-LABEL: @gru
// CHECK: scf.for
// CHECK-NEXT: arith.cmpi
// CHECK-NEXT: nn.check
// CHECK-NEXT: }
// CHECK: nn.recurrent gru forward %arg0
// CPU-NOT: nn.recurrent
func.func @gru(%x: !x, %w: !w, %r: !w, %start: !h, %most: index) -> !h {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %zeros = arith.constant dense<0.0> : !h
  %last = scf.for %t = %c0 to %c5 step %c1 iter_args(%h = %start) -> !h {
    %allowed = arith.cmpi slt, %t, %most : index
    nn.check %allowed, "too many steps"
    %step = tensor.extract_slice %x[%t, 0, 0] [1, 2, 4] [1, 1, 1] : !x to tensor<1x2x4xf32>
    %row = nn.reshape %step[] : tensor<1x2x4xf32> to !h
    %xw = linalg.generic #product ins(%row, %w : !h, !w) outs(%zeros : !h) {
    ^bb0(%a: f32, %b: f32, %sum: f32):
      %p = arith.mulf %a, %b : f32
      %s = arith.addf %sum, %p : f32
      linalg.yield %s : f32
    } -> !h
    %hr = linalg.generic #product ins(%h, %r : !h, !w) outs(%zeros : !h) {
    ^bb0(%a: f32, %b: f32, %sum: f32):
      %p = arith.mulf %a, %b : f32
      %s = arith.addf %sum, %p : f32
      linalg.yield %s : f32
    } -> !h
    %next = linalg.generic #each ins(%xw, %hr, %h : !h, !h, !h) outs(%zeros : !h) {
    ^bb0(%input: f32, %recalled: f32, %old: f32, %out: f32):
      %both = arith.addf %input, %recalled : f32
      %gate = nn.sigmoid %both : f32
      %reset = arith.mulf %gate, %recalled : f32
      %sum = arith.addf %input, %reset : f32
      %new = math.tanh %sum : f32
      %gap = arith.subf %old, %new : f32
      %kept = arith.mulf %gate, %gap : f32
      %state = arith.addf %new, %kept : f32
      linalg.yield %state : f32
    } -> !h
    scf.yield %next : !h
  }
  return %last : !h
}

// Gates alone make no layer.
// CHECK-LABEL: @no_products
// CHECK-NOT: nn.recurrent
func.func @no_products(%a: !h, %b: !h, %start: !h) -> !h {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %last = scf.for %t = %c0 to %c5 step %c1 iter_args(%h = %start) -> !h {
    %next = linalg.generic #each ins(%a, %b, %h : !h, !h, !h) outs(%h : !h) {
    ^bb0(%first: f32, %second: f32, %old: f32, %out: f32):
      %gate = nn.sigmoid %first : f32
      %new = math.tanh %second : f32
      %gap = arith.subf %old, %new : f32
      %kept = arith.mulf %gate, %gap : f32
      %state = arith.addf %new, %kept : f32
      linalg.yield %state : f32
    } -> !h
    scf.yield %next : !h
  }
  return %last : !h
}
