// RUN: stickle-opt %s --split-input-file --normalize --select-microkernels --clean-up --decompose \
// RUN:   --outline-kernels | FileCheck %s

// An item is a block of the 49 tiles and a block of the 128 channels. Each point is a GEMM.
// CHECK-LABEL: @main
// CHECK: nn.launch @[[KERNEL:kernel_[0-9]+]] items %c6{{.*}} outs({{.*}} : tensor<1x28x28x128xf32>)
// CHECK: func.func private @[[KERNEL]]
// CHECK: scf.for {{.*}} to %c36
// CHECK: call @multiply_6x16_f32_fma
func.func @main(%x: tensor<1x30x30x32xf32>, %y: tensor<1x28x28x128xf32>) -> tensor<1x28x28x128xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<3x3x32x128xf32>
  %c = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x30x30x32xf32>, tensor<3x3x32x128xf32>)
      outs(%y : tensor<1x28x28x128xf32>) -> tensor<1x28x28x128xf32>
  return %c : tensor<1x28x28x128xf32>
}
