// RUN: stickle inspect %s --json | FileCheck %s --implicit-check-not=unused

// A node that does work is listed under its name, with two flops for each multiply-add.
// CHECK-DAG: "name":{{ ?}}"dense"
// CHECK-DAG: "flops":{{ ?}}192
func.func @main(%x: tensor<4x8xf32>, %w: tensor<8x3xf32>, %b: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %dead = math.exp %x : tensor<4x8xf32> loc("unused")
  %y = linalg.matmul ins(%x, %w : tensor<4x8xf32>, tensor<8x3xf32>)
                     outs(%b : tensor<4x3xf32>) -> tensor<4x3xf32> loc("dense")
  return %y : tensor<4x3xf32>
}
