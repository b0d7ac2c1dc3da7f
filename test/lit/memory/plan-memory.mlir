// RUN: stickle-opt %s --insert-copies --plan-memory --verify-memory-plan \
// RUN:   | FileCheck %s --implicit-check-not=linalg.copy
// Planning a second time replaces the first plan.
// RUN: stickle-opt %s --insert-copies --plan-memory --plan-memory --verify-memory-plan | FileCheck %s
// The generated code reserves what the plan says, and copies nothing.
// RUN: stickle compile %s --emit llvm -o - \
// RUN:   | FileCheck %s --check-prefix=LLVM --implicit-check-not='call void @llvm.memcpy'

// A chain of four intermediate tensors needs two slots, and its reshaped end is the output.
// CHECK-LABEL: @main
// CHECK: nn.arena
// CHECK: #nn.buffer<shared_arena slot 0>
// CHECK: #nn.buffer<shared_arena slot 1>
// CHECK: #nn.buffer<shared_arena slot 0>
// CHECK: #nn.buffer<shared_arena slot 1>
// CHECK: #nn.buffer<output slot 0>
// LLVM: call ptr @stickleArena(ptr %0, i64 0, i64 2048)
// LLVM-NOT: call ptr @stickleArena
!vector = tensor<256xf32>
func.func @main(%x: !vector) -> tensor<16x16xf32> {
  %n = arith.constant 0 : index
  %new = tensor.empty() : !vector
  %a = nn.launch @kernel items %n scratch %n cost %n ins(%x : !vector) outs(%new : !vector) -> !vector
  %b = nn.launch @kernel items %n scratch %n cost %n ins(%a : !vector) outs(%new : !vector) -> !vector
  %c = nn.launch @kernel items %n scratch %n cost %n ins(%b : !vector) outs(%new : !vector) -> !vector
  %d = nn.launch @kernel items %n scratch %n cost %n ins(%c : !vector) outs(%new : !vector) -> !vector
  %e = nn.launch @kernel items %n scratch %n cost %n ins(%d : !vector) outs(%new : !vector) -> !vector
  %square = nn.view %e at %n [] : !vector to tensor<16x16xf32>
  return %square : tensor<16x16xf32>
}

// A size that follows from the inputs' shapes is computed before the arena is laid out. One that is
// read from data cannot be.
// CHECK-LABEL: @sizes
// CHECK: tensor.dim
// CHECK-NEXT: nn.arena
// CHECK: tensor.extract
// CHECK: #nn.buffer<shared_arena slot 0 align 4096>
// CHECK: #nn.buffer<own_arena slot 0>
func.func @sizes(%x: tensor<?xindex>) {
  %c0 = arith.constant 0 : index
  %count = tensor.extract %x[%c0] : tensor<?xindex>
  %length = tensor.dim %x, %c0 : tensor<?xindex>
  %known = tensor.empty(%length) : tensor<?xf32>
  %late = tensor.empty(%count) : tensor<?xf32>
  %a = nn.call "paged" outs(%known : tensor<?xf32>) {alignment = 4096} -> tensor<?xf32>
  %b = nn.call "plain" outs(%late : tensor<?xf32>) {alignment = 1} -> tensor<?xf32>
  return
}

func.func private @kernel(%from: !llvm.ptr, %to: !llvm.ptr, %begin: index, %end: index, %scratch: !llvm.ptr) {
  return
}
