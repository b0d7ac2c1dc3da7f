// RUN: stickle-opt %s --split-input-file --normalize --select-microkernels --clean-up \
// RUN:   2>%t | FileCheck %s
// RUN: FileCheck %s --input-file %t --check-prefix=WHY

#each = affine_map<(k, n) -> (k, n)>
#block = affine_map<(k, n) -> (k floordiv 32, n)>

// Eight fields share a word, so 128 terms take 16 lines of each of three panels.
// CHECK-LABEL: @blocks
// CHECK: cpu.gemm ins(%arg0, %{{.*}} : tensor<1x128xf32>, tensor<1x3x16x16xi32>)
// CHECK-SAME: scales(%{{.*}} : tensor<1x3x4x16x1xf32>)
// CHECK-SAME: fields = #cpu.fields<bits = 4, offset = 0, block = 32, real = f32>
// WHY: remark: uses gemm {{.*}} keeps its weights at 4 bits
func.func @blocks(%x: tensor<1x128xf32>, %y: tensor<1x48xf32>) -> tensor<1x48xf32> {
  %q = arith.constant dense_resource<__elided__> : tensor<128x48xi8>
  %s = arith.constant dense_resource<__elided__> : tensor<4x48xf32>
  %e = tensor.empty() : tensor<128x48xf32>
  %w = linalg.generic {indexing_maps = [#each, #block, #each], iterator_types = ["parallel", "parallel"]}
      ins(%q, %s : tensor<128x48xi8>, tensor<4x48xf32>) outs(%e : tensor<128x48xf32>) {
  ^bb0(%stored: i8, %scale: f32, %out: f32):
    %real = nn.dequantize %stored scale(%scale : f32) bits 4 : i8 to f32
    linalg.yield %real : f32
  } -> tensor<128x48xf32>
  %p = linalg.matmul ins(%x, %w : tensor<1x128xf32>, tensor<128x48xf32>)
      outs(%y : tensor<1x48xf32>) -> tensor<1x48xf32>
  return %p : tensor<1x48xf32>
}

// -----

#each = affine_map<(k, n) -> (k, n)>
#term = affine_map<(k, n) -> (k)>

// CHECK-LABEL: @a_scale_for_each_term
// CHECK: cpu.gemm ins(%arg0, %{{.*}} : tensor<1x128xf32>, tensor<1x3x128x16x1xf32>)
// WHY: remark: missed narrow weights: their scales are not shared along the depth
func.func @a_scale_for_each_term(%x: tensor<1x128xf32>, %y: tensor<1x48xf32>) -> tensor<1x48xf32> {
  %q = arith.constant dense_resource<__elided__> : tensor<128x48xi8>
  %s = arith.constant dense_resource<__elided__> : tensor<128xf32>
  %e = tensor.empty() : tensor<128x48xf32>
  %w = linalg.generic {indexing_maps = [#each, #term, #each], iterator_types = ["parallel", "parallel"]}
      ins(%q, %s : tensor<128x48xi8>, tensor<128xf32>) outs(%e : tensor<128x48xf32>) {
  ^bb0(%stored: i8, %scale: f32, %out: f32):
    %real = nn.dequantize %stored scale(%scale : f32) bits 8 : i8 to f32
    linalg.yield %real : f32
  } -> tensor<128x48xf32>
  %p = linalg.matmul ins(%x, %w : tensor<1x128xf32>, tensor<128x48xf32>)
      outs(%y : tensor<1x48xf32>) -> tensor<1x48xf32>
  return %p : tensor<1x48xf32>
}
