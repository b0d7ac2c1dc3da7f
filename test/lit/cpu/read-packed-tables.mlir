// RUN: stickle-opt %s --normalize --select-microkernels --read-packed-tables --clean-up | FileCheck %s

#each = affine_map<(i) -> (i)>
#maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK-LABEL: @tied_table
// CHECK: tensor.extract %[[PANELS:[0-9]+]][{{.*}}] : tensor<1x32x64x16x1xf32>
// CHECK: cpu.gemm ins(%{{.*}}, %[[PANELS]] :
func.func @tied_table(%row: index, %y: tensor<1x512xf32>) -> tensor<1x512xf32> {
  %table = arith.constant dense_resource<__elided__> : tensor<512x64xf32>
  %e = tensor.empty() : tensor<64xf32>
  %found = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]} outs(%e : tensor<64xf32>) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %element = tensor.extract %table[%row, %i] : tensor<512x64xf32>
    linalg.yield %element : f32
  } -> tensor<64xf32>
  %x = nn.reshape %found[] : tensor<64xf32> to tensor<1x64xf32>
  %p = linalg.matmul indexing_maps = #maps ins(%x, %table : tensor<1x64xf32>, tensor<512x64xf32>)
      outs(%y : tensor<1x512xf32>) -> tensor<1x512xf32>
  return %p : tensor<1x512xf32>
}
