// RUN: stickle-opt %s --outline-kernels=target=x86-64-v3 --verify-diagnostics

#maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
#bytes = #cpu.microkernel<name = "u8i8_pmaddubsw", left = i8, right = i8, accumulator = i32, rows = 5, columns = 16, depth = 4, step_bytes = 64>

func.func @main(%x: tensor<4x8xi8>, %w: tensor<8x16xi8>, %y: tensor<4x16xi32>) -> tensor<4x16xi32> {
  // expected-error @below {{the micro-kernel u8i8_pmaddubsw needs packed weights}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xi8>, tensor<8x16xi8>) outs(%y : tensor<4x16xi32>)
      batch = [] rows = [0] column = 1 depth = [2]
      {indexing_maps = #maps, microkernel = #bytes}
  return %p : tensor<4x16xi32>
}
