// RUN: stickle-opt %s --split-input-file --normalize --select-microkernels --clean-up --decompose \
// RUN:   --outline-kernels | FileCheck %s

// The image between the two convolutions would leave the cache, so it never gets a buffer.
// CHECK-LABEL: @main
// CHECK: nn.launch @{{.*}} items %c60
// CHECK-NOT: nn.launch
!input = tensor<1x64x64x32xf32>
!middle = tensor<1x62x62x32xf32>
!result = tensor<1x60x60x32xf32>
func.func @main(%x: !input, %a: !middle, %b: !result) -> !result {
  %w = arith.constant dense_resource<__elided__> : tensor<3x3x32xf32>
  %c = linalg.depthwise_conv_2d_nhwc_hwc ins(%x, %w : !input, tensor<3x3x32xf32>) outs(%a : !middle) -> !middle
  %y = linalg.depthwise_conv_2d_nhwc_hwc ins(%c, %w : !middle, tensor<3x3x32xf32>) outs(%b : !result) -> !result
  return %y : !result
}

// -----

// A small one stays in the cache anyway.
// CHECK-LABEL: @main
// CHECK-COUNT-2: nn.launch
!input = tensor<1x16x16x32xf32>
!middle = tensor<1x14x14x32xf32>
!result = tensor<1x12x12x32xf32>
func.func @main(%x: !input, %a: !middle, %b: !result) -> !result {
  %w = arith.constant dense_resource<__elided__> : tensor<3x3x32xf32>
  %c = linalg.depthwise_conv_2d_nhwc_hwc ins(%x, %w : !input, tensor<3x3x32xf32>) outs(%a : !middle) -> !middle
  %y = linalg.depthwise_conv_2d_nhwc_hwc ins(%c, %w : !middle, tensor<3x3x32xf32>) outs(%b : !result) -> !result
  return %y : !result
}
