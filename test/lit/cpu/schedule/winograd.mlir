// RUN: stickle-opt %s --split-input-file --normalize --select-microkernels \
// RUN:   --evaluate-constants --clean-up --decompose --outline-kernels | FileCheck %s

// An item is a block of the 49 tiles and a block of the 128 channels. Each point is a GEMM.
// CHECK-LABEL: @main
// CHECK: nn.launch @[[KERNEL:kernel_[0-9]+]] items %c6{{.*}} outs({{.*}} : tensor<1x28x28x128xf32>)
// CHECK: func.func private @[[KERNEL]]
// CHECK: scf.for {{.*}} to %c36
// CHECK: call @multiply_6x16_f32_fma
func.func @main(%x: tensor<1x30x30x32xf32>, %y: tensor<1x28x28x128xf32>) -> tensor<1x28x28x128xf32> {
  %low = arith.constant -1.0 : f64
  %high = arith.constant 1.0 : f64
  %seed = arith.constant 7 : i32
  %empty = tensor.empty() : tensor<288x128xf32>
  %random = linalg.fill_rng_2d ins(%low, %high, %seed : f64, f64, i32)
      outs(%empty : tensor<288x128xf32>) -> tensor<288x128xf32>
  %w = nn.reshape %random[] : tensor<288x128xf32> to tensor<3x3x32x128xf32>
  %c = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x30x30x32xf32>, tensor<3x3x32x128xf32>)
      outs(%y : tensor<1x28x28x128xf32>) -> tensor<1x28x28x128xf32>
  return %c : tensor<1x28x28x128xf32>
}
