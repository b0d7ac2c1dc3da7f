// RUN: stickle-opt %s --normalize --choose-layouts --clean-up | FileCheck %s

// Only the input and the result are transposed.
// CHECK-LABEL: @two_convolutions
// CHECK: linalg.generic {{.*}} outs({{.*}} : tensor<1x9x9x4xf32>)
// CHECK: linalg.generic {{.*}}"reduction"{{.*}} outs({{.*}} : tensor<1x7x7x5xf32>)
// CHECK: linalg.generic {{.*}} outs({{.*}} : tensor<1x7x7x5xf32>)
// CHECK-NOT: linalg.generic
// CHECK: linalg.generic {{.*}}"reduction"{{.*}} outs({{.*}} : tensor<1x5x5x6xf32>)
// CHECK: linalg.generic {{.*}} outs({{.*}} : tensor<1x6x5x5xf32>)
// CHECK-NOT: linalg.generic
func.func @two_convolutions(%x: tensor<1x4x9x9xf32>, %v: tensor<5x4x3x3xf32>,
                            %w: tensor<6x5x3x3xf32>) -> tensor<1x6x5x5xf32> {
  %first = arith.constant dense<0.0> : tensor<1x5x7x7xf32>
  %second = arith.constant dense<0.0> : tensor<1x6x5x5xf32>
  %a = linalg.conv_2d_nchw_fchw ins(%x, %v : tensor<1x4x9x9xf32>, tensor<5x4x3x3xf32>)
      outs(%first : tensor<1x5x7x7xf32>) -> tensor<1x5x7x7xf32>
  %b = linalg.tanh ins(%a : tensor<1x5x7x7xf32>) outs(%first : tensor<1x5x7x7xf32>)
      -> tensor<1x5x7x7xf32>
  %c = linalg.conv_2d_nchw_fchw ins(%b, %w : tensor<1x5x7x7xf32>, tensor<6x5x3x3xf32>)
      outs(%second : tensor<1x6x5x5xf32>) -> tensor<1x6x5x5xf32>
  return %c : tensor<1x6x5x5xf32>
}

// Three channels would not fill a vector, and a line does.
// CHECK-LABEL: @few_channels
// CHECK-NOT: linalg.generic
// CHECK: linalg.generic {{.*}}"reduction"{{.*}} outs({{.*}} : tensor<1x3x32x32xf32>)
// CHECK-NOT: linalg.generic
func.func @few_channels(%x: tensor<1x16x34x34xf32>, %w: tensor<3x16x3x3xf32>) -> tensor<1x3x32x32xf32> {
  %zeros = arith.constant dense<0.0> : tensor<1x3x32x32xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x16x34x34xf32>, tensor<3x16x3x3xf32>)
      outs(%zeros : tensor<1x3x32x32xf32>) -> tensor<1x3x32x32xf32>
  return %y : tensor<1x3x32x32xf32>
}
