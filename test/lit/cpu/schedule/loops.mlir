// RUN: stickle-opt %s --split-input-file --normalize --select-microkernels --clean-up --decompose \
// RUN:   --outline-kernels | FileCheck %s

// Sequential code is one work item, and reaches its buffers through pointers.
// CHECK-LABEL: @main
// CHECK: nn.launch @{{.*}} items %c1
// CHECK: func.func private
// CHECK-NOT: memref
// CHECK: llvm.load
// CHECK: llvm.store
// CHECK-NOT: memref
func.func @main(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %r = nn.loops ins(%x : tensor<8xf32>) outs(%y : tensor<8xf32>) {
  ^bb0(%from: memref<8xf32>, %to: memref<8xf32>):
    %three = arith.constant 3 : index
    %element = memref.load %from[%three] : memref<8xf32>
    memref.store %element, %to[%three] : memref<8xf32>
  } -> tensor<8xf32>
  return %r : tensor<8xf32>
}
