// RUN: stickle-opt %s --split-input-file --normalize --select-microkernels --clean-up --decompose \
// RUN:   --outline-kernels | FileCheck %s

// An item is a line of the image. The kernel has its own tile, and calls no micro-kernel.
// CHECK-LABEL: @main
// CHECK: nn.launch @{{.*}} items %c14
// CHECK-NOT: call @
// CHECK: arith.mulf {{.*}} fastmath<contract> : vector<16xf32>
// CHECK-NOT: call @
func.func @main(%x: tensor<1x16x16x32xf32>, %y: tensor<1x14x14x32xf32>) -> tensor<1x14x14x32xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<3x3x32xf32>
  %c = linalg.depthwise_conv_2d_nhwc_hwc ins(%x, %w : tensor<1x16x16x32xf32>, tensor<3x3x32xf32>)
      outs(%y : tensor<1x14x14x32xf32>) -> tensor<1x14x14x32xf32>
  return %c : tensor<1x14x14x32xf32>
}
