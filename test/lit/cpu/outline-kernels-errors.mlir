// RUN: stickle-opt %s --outline-kernels=target=x86-64 --verify-diagnostics

#maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
#f32 = #cpu.microkernel<name = "f32_fma", left = f32, right = f32, accumulator = f32, rows = 6, columns = 16, depth = 1, step_bytes = 64>

func.func @main(%x: tensor<4x8xf32>, %w: tensor<8x16xf32>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{the target x86-64 has no micro-kernel}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<8x16xf32>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [0] column = 1 depth = [2]
      {indexing_maps = #maps, microkernel = #f32}
  return %p : tensor<4x16xf32>
}
