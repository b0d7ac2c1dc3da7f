// RUN: stickle-opt %s --normalize --align-constants | FileCheck %s

// Vectors run along the depth here, so the weights are stored with that last.
// CHECK-LABEL: @constant
// CHECK: nn.precompute
// CHECK: "reduction"{{.*}} ins(%arg0, %{{.*}} : tensor<7x100xf32>, tensor<2x100xf32>)
func.func @constant(%x: tensor<7x100xf32>, %y: tensor<7x2xf32>) -> tensor<7x2xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<100x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<7x100xf32>, tensor<100x2xf32>)
      outs(%y : tensor<7x2xf32>) -> tensor<7x2xf32>
  return %p : tensor<7x2xf32>
}

// CHECK-LABEL: @argument
// CHECK: "reduction"{{.*}} ins(%arg0, %arg1 : tensor<7x100xf32>, tensor<100x2xf32>)
func.func @argument(%x: tensor<7x100xf32>, %w: tensor<100x2xf32>, %y: tensor<7x2xf32>) -> tensor<7x2xf32> {
  %p = linalg.matmul ins(%x, %w : tensor<7x100xf32>, tensor<100x2xf32>)
      outs(%y : tensor<7x2xf32>) -> tensor<7x2xf32>
  return %p : tensor<7x2xf32>
}
