// RUN: stickle-opt %s --normalize --fold-scales --clean-up | FileCheck %s
// RUN: stickle-opt %s --normalize --fold-scales=precision=strict | FileCheck %s --check-prefix=STRICT

#each = affine_map<(m, n) -> (m, n)>
#column = affine_map<(m, n) -> (n)>
#row = affine_map<(m, n) -> (m)>

// CHECK-LABEL: @per_column
// CHECK: %[[PRODUCT:.*]] = linalg.generic {{.*}}"reduction"
// CHECK: return %[[PRODUCT]]
// STRICT: %[[PRODUCT:.*]] = linalg.generic {{.*}}"reduction"
// STRICT: linalg.generic {{.*}} ins(%[[PRODUCT]],
func.func @per_column(%x: tensor<2x1xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<[[1.37, -0.21]]> : tensor<1x2xf32>
  %s = arith.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<2x2xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x1xf32>, tensor<1x2xf32>)
      outs(%start : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = linalg.elementwise kind=#linalg.elementwise_kind<mul> indexing_maps = [#each, #column, #each]
      ins(%p, %s : tensor<2x2xf32>, tensor<2xf32>) outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// The weights have no axis for a scale per row.
// CHECK-LABEL: @per_row
// CHECK: %[[PRODUCT:.*]] = linalg.generic {{.*}}"reduction"
// CHECK: linalg.generic {{.*}} ins(%[[PRODUCT]],
func.func @per_row(%x: tensor<2x1xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<[[1.37, -0.21]]> : tensor<1x2xf32>
  %s = arith.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<2x2xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x1xf32>, tensor<1x2xf32>)
      outs(%start : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = linalg.elementwise kind=#linalg.elementwise_kind<mul> indexing_maps = [#each, #row, #each]
      ins(%p, %s : tensor<2x2xf32>, tensor<2xf32>) outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
