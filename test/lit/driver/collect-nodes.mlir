// RUN: stickle inspect %s --json | FileCheck %s --implicit-check-not=unused

// A node that does work is listed under its name. This one takes two flops for each of its 96
// multiply-adds, and 12 to add the products to %b.
// CHECK-DAG: "name":{{ ?}}"dense"
// CHECK-DAG: "flops":{{ ?}}204
func.func @main(%x: tensor<4x8xf32>, %w: tensor<8x3xf32>, %b: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %dead = math.exp %x : tensor<4x8xf32> loc("unused")
  %y = linalg.matmul ins(%x, %w : tensor<4x8xf32>, tensor<8x3xf32>)
                     outs(%b : tensor<4x3xf32>) -> tensor<4x3xf32> loc("dense")
  return %y : tensor<4x3xf32>
}
