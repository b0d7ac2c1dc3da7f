// RUN: stickle-opt %s --normalize --split-reductions | FileCheck %s

#each = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#search = {indexing_maps = [#each, #row, #row], iterator_types = ["parallel", "reduction"]}

// CHECK-LABEL: @search
// CHECK: arith.maxsi {{.*}} : i32
// CHECK: arith.cmpi eq
// CHECK: arith.minsi {{.*}} : i32
func.func @search(%x: tensor<4x99xi32>) -> tensor<4xi64> {
  %lowest = arith.constant -2147483648 : i32
  %zero = arith.constant 0 : i64
  %numbers = tensor.splat %lowest : tensor<4xi32>
  %places = tensor.splat %zero : tensor<4xi64>
  %y:2 = linalg.generic #search ins(%x : tensor<4x99xi32>) outs(%numbers, %places : tensor<4xi32>, tensor<4xi64>) {
  ^bb0(%own: i32, %best: i32, %place: i64):
    %index = linalg.index 1 : index
    %here = arith.index_cast %index : index to i64
    %wins = arith.cmpi sgt, %own, %best : i32
    %number = arith.select %wins, %own, %best : i32
    %where = arith.select %wins, %here, %place : i64
    linalg.yield %number, %where : i32, i64
  } -> (tensor<4xi32>, tensor<4xi64>)
  return %y#1 : tensor<4xi64>
}

// This search passes over a NaN, which a maximum would not.
// CHECK-LABEL: @search_that_skips_nan
// CHECK-NOT: arith.maximumf
// CHECK: arith.cmpf ogt
func.func @search_that_skips_nan(%x: tensor<4x99xf32>) -> tensor<4xi64> {
  %lowest = arith.constant 0xFF800000 : f32
  %zero = arith.constant 0 : i64
  %numbers = tensor.splat %lowest : tensor<4xf32>
  %places = tensor.splat %zero : tensor<4xi64>
  %y:2 = linalg.generic #search ins(%x : tensor<4x99xf32>) outs(%numbers, %places : tensor<4xf32>, tensor<4xi64>) {
  ^bb0(%own: f32, %best: f32, %place: i64):
    %index = linalg.index 1 : index
    %here = arith.index_cast %index : index to i64
    %wins = arith.cmpf ogt, %own, %best : f32
    %number = arith.select %wins, %own, %best : f32
    %where = arith.select %wins, %here, %place : i64
    linalg.yield %number, %where : f32, i64
  } -> (tensor<4xf32>, tensor<4xi64>)
  return %y#1 : tensor<4xi64>
}

// CHECK-LABEL: @large_pool
// CHECK: linalg.generic {{.*}} outs({{.*}} : tensor<1x20x28x8xf32>)
// CHECK: linalg.generic {{.*}} tensor<1x9xf32>) outs({{.*}} : tensor<1x20x20x8xf32>)
func.func @large_pool(%x: tensor<1x28x28x8xf32>, %start: tensor<1x20x20x8xf32>) -> tensor<1x20x20x8xf32> {
  %window = tensor.empty() : tensor<9x9xf32>
  %y = linalg.pooling_nhwc_max ins(%x, %window : tensor<1x28x28x8xf32>, tensor<9x9xf32>)
      outs(%start : tensor<1x20x20x8xf32>) -> tensor<1x20x20x8xf32>
  return %y : tensor<1x20x20x8xf32>
}

// CHECK-LABEL: @small_pool
// CHECK: linalg.generic
// CHECK-NOT: linalg.generic
func.func @small_pool(%x: tensor<1x22x22x8xf32>, %start: tensor<1x20x20x8xf32>) -> tensor<1x20x20x8xf32> {
  %window = tensor.empty() : tensor<3x3xf32>
  %y = linalg.pooling_nhwc_max ins(%x, %window : tensor<1x22x22x8xf32>, tensor<3x3xf32>)
      outs(%start : tensor<1x20x20x8xf32>) -> tensor<1x20x20x8xf32>
  return %y : tensor<1x20x20x8xf32>
}
