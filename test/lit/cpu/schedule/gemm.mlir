// RUN: stickle-opt %s --split-input-file --normalize --select-microkernels --clean-up --decompose \
// RUN:   --outline-kernels | FileCheck %s

// Two blocks of rows by four of columns. The activation is the epilogue of the micro-kernel.
// CHECK-LABEL: @main
// CHECK: nn.launch @[[KERNEL:kernel_[0-9]+]] items %c8{{.*}} ins(%arg0,
// CHECK-LABEL: func.func private @multiply_6x16_f32_fma
// CHECK-COUNT-2: llvm.call @stickleFlushDenormals
// CHECK-LABEL: func.func private @tile_6x16_f32_fma
// CHECK-COUNT-12: vector.fma {{.*}} : vector<8xf32>
// CHECK: func.func private @[[KERNEL]]
// CHECK: call @multiply_6x16_f32_fma
// CHECK: math.tanh
!result = tensor<200x256xf32>
func.func @main(%x: tensor<200x100xf32>, %start: !result) -> !result {
  %w = arith.constant dense_resource<__elided__> : tensor<100x256xf32>
  %p = linalg.matmul ins(%x, %w : tensor<200x100xf32>, tensor<100x256xf32>) outs(%start : !result) -> !result
  %y = linalg.tanh ins(%p : !result) outs(%start : !result) -> !result
  return %y : !result
}
