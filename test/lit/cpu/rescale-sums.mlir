// RUN: stickle-opt %s --rescale-sums | FileCheck %s --implicit-check-not nn.full_range

#each = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#same = affine_map<(i) -> (i)>

// The marked division gets a second sum, of terms times 2^-80. The other stays as it is written.
// CHECK-LABEL: @means
// CHECK: %[[SUM:.*]] = linalg.generic
// CHECK: %[[SCALED:.*]] = linalg.generic {{.*}} ins(%arg0 {{.*}} {nn.recompute}
// CHECK: arith.constant 8.2718{{.*}}E-25
// CHECK: %[[MEAN:.*]] = linalg.generic {{.*}} ins(%[[SUM]], %[[SCALED]] :
// CHECK: arith.select {{.*}} {cpu.rare}
// CHECK: %[[PLAIN:.*]] = linalg.generic {{.*}} ins(%[[SUM]] :
// CHECK-NOT: cpu.rare
// CHECK: return %[[MEAN]], %[[PLAIN]]
func.func @means(%x: tensor<4x8xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %zero = arith.constant 0.0 : f32
  %count = arith.constant 8.0 : f32
  %empty = tensor.empty() : tensor<4xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %sum = linalg.generic {indexing_maps = [#each, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%zeros : tensor<4xf32>) {
  ^bb0(%term: f32, %total: f32):
    %next = arith.addf %total, %term : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  %mean = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%sum : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%total: f32, %out: f32):
    %quotient = arith.divf %total, %count {nn.full_range} : f32
    linalg.yield %quotient : f32
  } -> tensor<4xf32>
  %plain = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%sum : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%total: f32, %out: f32):
    %quotient = arith.divf %total, %count : f32
    linalg.yield %quotient : f32
  } -> tensor<4xf32>
  return %mean, %plain : tensor<4xf32>, tensor<4xf32>
}
