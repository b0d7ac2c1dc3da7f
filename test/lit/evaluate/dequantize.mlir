// RUN: stickle-opt --normalize --evaluate-constants --clean-up %s | FileCheck %s

#each = affine_map<(i, j) -> (i, j)>
#flipped = affine_map<(i, j) -> (j, i)>

// Large weights stay narrow, and so does their transpose, unless that is asked for.
// CHECK-LABEL: func.func @large
// CHECK-DAG: arith.constant dense_resource<{{.*}}> : tensor<100x50xf32>
// CHECK-DAG: %[[NARROW:.*]] = arith.constant dense_resource<{{.*}}> : tensor<50x100xi8>
// CHECK: %[[WIDE:.*]] = linalg.generic {{.*}} ins(%[[NARROW]] :
// CHECK: nn.dequantize
// CHECK: linalg.generic {{.*}} ins(%[[WIDE]] :
// CHECK-NOT: linalg.generic
func.func @large() -> (tensor<100x50xf32>, tensor<100x50xf32>) {
  %three = arith.constant 3 : i8
  %half = arith.constant 0.5 : f32
  %bytes = tensor.empty() : tensor<50x100xi8>
  %w = linalg.fill {nn.precompute} ins(%three : i8) outs(%bytes : tensor<50x100xi8>) -> tensor<50x100xi8>
  %floats = tensor.empty() : tensor<50x100xf32>
  %wide = linalg.map ins(%w : tensor<50x100xi8>) outs(%floats : tensor<50x100xf32>)
      (%byte: i8, %unused: f32) {
    %real = nn.dequantize %byte scale(%half : f32) bits 4 : i8 to f32
    linalg.yield %real : f32
  }
  %e = tensor.empty() : tensor<100x50xf32>
  %left = linalg.transpose ins(%wide : tensor<50x100xf32>) outs(%e : tensor<100x50xf32>) permutation = [1, 0]
  %asked = linalg.generic {indexing_maps = [#flipped, #each], iterator_types = ["parallel", "parallel"]}
      ins(%wide : tensor<50x100xf32>) outs(%e : tensor<100x50xf32>) attrs = {nn.precompute} {
  ^bb0(%real: f32, %unused: f32):
    linalg.yield %real : f32
  } -> tensor<100x50xf32>
  return %left, %asked : tensor<100x50xf32>, tensor<100x50xf32>
}

// CHECK-LABEL: func.func @small
// CHECK-NEXT: arith.constant dense<[-6.400000e+01, 6.350000e+01]>
// CHECK-NEXT: return
func.func @small() -> tensor<2xf32> {
  %w = arith.constant dense<[0, 255]> : tensor<2xi8>
  %zero = arith.constant 128 : i8
  %half = arith.constant 0.5 : f32
  %e = tensor.empty() : tensor<2xf32>
  %wide = linalg.map ins(%w : tensor<2xi8>) outs(%e : tensor<2xf32>) (%byte: i8, %unused: f32) {
    %real = nn.dequantize %byte zero_point(%zero : i8) scale(%half : f32) unsigned bits 8 : i8 to f32
    linalg.yield %real : f32
  }
  return %wide : tensor<2xf32>
}
