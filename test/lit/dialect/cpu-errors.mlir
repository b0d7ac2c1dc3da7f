// RUN: stickle-opt %s --verify-diagnostics

#maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
#f32 = #cpu.microkernel<name = "f32_fma", left = f32, right = f32, accumulator = f32, rows = 6, columns = 16, depth = 1, step_bytes = 64>

func.func @rank(%x: tensor<4x8xf32>, %w: tensor<8xf32>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{needs three maps of the same loops}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<8xf32>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [0] column = 1 depth = [2]
      {indexing_maps = #maps, microkernel = #f32}
  return %p : tensor<4x16xf32>
}

func.func @depths(%x: tensor<4x8xf32>, %w: tensor<9x16xf32>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{disagree on the size of loop 2}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<9x16xf32>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [0] column = 1 depth = [2]
      {indexing_maps = #maps, microkernel = #f32}
  return %p : tensor<4x16xf32>
}

func.func @twice(%x: tensor<4x8xf32>, %w: tensor<8x16xf32>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{lists loop 0 twice}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<8x16xf32>) outs(%y : tensor<4x16xf32>)
      batch = [0] rows = [0] column = 1 depth = [2]
      {indexing_maps = #maps, microkernel = #f32}
  return %p : tensor<4x16xf32>
}

func.func @left_out(%x: tensor<4x8xf32>, %w: tensor<8x16xf32>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{leaves out loop 0}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<8x16xf32>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [] column = 1 depth = [2]
      {indexing_maps = #maps, microkernel = #f32}
  return %p : tensor<4x16xf32>
}

func.func @summed_rows(%x: tensor<4x8xf32>, %w: tensor<8x16xf32>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{must list loop 2 as depth}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<8x16xf32>) outs(%y : tensor<4x16xf32>)
      batch = [2] rows = [0] column = 1 depth = []
      {indexing_maps = #maps, microkernel = #f32}
  return %p : tensor<4x16xf32>
}

func.func @swapped(%x: tensor<4x8xf32>, %w: tensor<8x16xf32>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{needs a right operand that is the same for all rows}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<8x16xf32>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [1] column = 0 depth = [2]
      {indexing_maps = #maps, microkernel = #f32}
  return %p : tensor<4x16xf32>
}

func.func @accumulator(%x: tensor<4x8xf32>, %w: tensor<8x16xf32>, %y: tensor<4x16xf64>) -> tensor<4x16xf64> {
  // expected-error @below {{has a micro-kernel that sums in 'f32'}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<8x16xf32>) outs(%y : tensor<4x16xf64>)
      batch = [] rows = [0] column = 1 depth = [2]
      {indexing_maps = #maps, microkernel = #f32}
  return %p : tensor<4x16xf64>
}

func.func @short_panels(%x: tensor<4x8xf32>, %w: tensor<1x7x16xf32>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{needs 512 bytes of 'f32' panels}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<1x7x16xf32>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [0] column = 1 depth = [2]
      {indexing_maps = #maps, microkernel = #f32, packed_from = array<i64: 8, 16>}
  return %p : tensor<4x16xf32>
}

func.func @patches(%x: tensor<4x8xf32>, %w: tensor<1x8x16xf32>, %y: tensor<4x16xf32>, %starts: tensor<1xi32>, %table: tensor<5x3xi32>) -> tensor<4x16xf32> {
  // expected-error @below {{needs a start for each panel}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<1x8x16xf32>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [0] column = 1 depth = [2] patches(%starts, %table : tensor<1xi32>, tensor<5x3xi32>)
      {indexing_maps = #maps, microkernel = #f32, packed_from = array<i64: 8, 16>}
  return %p : tensor<4x16xf32>
}

func.func @no_rows(%x: tensor<4x8xf32>, %w: tensor<8x16xf32>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{needs rows}}
  %p = cpu.direct ins(%x, %w : tensor<4x8xf32>, tensor<8x16xf32>) outs(%y : tensor<4x16xf32>)
      batch = [0] rows = [] column = 1 depth = [2] groups = []
      {indexing_maps = #maps}
  return %p : tensor<4x16xf32>
}

func.func @unpadded(%x: tensor<1x16x16x8xf32>, %w: tensor<1x36x128xf32>, %y: tensor<1x14x14x16xf32>) {
  // expected-error @below {{padded to whole tiles}}
  %p = cpu.winograd ins(%x, %w : tensor<1x16x16x8xf32>, tensor<1x36x128xf32>)
      outs(%y : tensor<1x14x14x16xf32>) {microkernel = #f32}
  return
}

func.func @filters(%x: tensor<1x18x18x8xf32>, %w: tensor<1x36x64xf32>, %y: tensor<1x14x14x16xf32>) {
  // expected-error @below {{needs 36 points of filters}}
  %p = cpu.winograd ins(%x, %w : tensor<1x18x18x8xf32>, tensor<1x36x64xf32>)
      outs(%y : tensor<1x14x14x16xf32>) {microkernel = #f32}
  return
}

func.func @wide(%x: tensor<4x8xi512>, %w: tensor<8x16xi512>, %y: tensor<4x16xi512>) {
  // expected-error @below {{of at most 64 bits}}
  %p = cpu.direct ins(%x, %w : tensor<4x8xi512>, tensor<8x16xi512>) outs(%y : tensor<4x16xi512>)
      batch = [] rows = [0] column = 1 depth = [2] groups = []
      {indexing_maps = #maps}
  return
}

func.func @float_patches(%x: tensor<4x8xf32>, %w: tensor<1x8x16xf32>, %y: tensor<4x16xf32>, %starts: tensor<2xi32>, %table: tensor<5x3xi32>) {
  // expected-error @below {{patches only to sums of i32}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<1x8x16xf32>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [0] column = 1 depth = [2] patches(%starts, %table : tensor<2xi32>, tensor<5x3xi32>)
      {indexing_maps = #maps, microkernel = #f32, packed_from = array<i64: 8, 16>}
  return
}

func.func @negative_size(%x: tensor<4x8xf32>, %w: tensor<1x8x16xf32>, %y: tensor<4x16xf32>) {
  // expected-error @below {{needs fixed sizes in packed_from}}
  %p = cpu.gemm ins(%x, %w : tensor<4x8xf32>, tensor<1x8x16xf32>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [0] column = 1 depth = [2]
      {indexing_maps = #maps, microkernel = #f32, packed_from = array<i64: -8, 16>}
  return
}

#nibbles = #cpu.fields<bits = 4, offset = 8, block = 32, real = f32>

func.func @no_scales(%x: tensor<4x64xf32>, %w: tensor<128xi32>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{needs packed weights, fields and scales together}}
  %p = cpu.gemm ins(%x, %w : tensor<4x64xf32>, tensor<128xi32>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [0] column = 1 depth = [2]
      {indexing_maps = #maps, microkernel = #f32, packed_from = array<i64: 64, 16>, fields = #nibbles}
  return %p : tensor<4x16xf32>
}

func.func @few_scales(%x: tensor<4x64xf32>, %w: tensor<128xi32>, %s: tensor<16xf32>, %y: tensor<4x16xf32>)
    -> tensor<4x16xf32> {
  // expected-error @below {{needs a parameter for each block}}
  %p = cpu.gemm ins(%x, %w : tensor<4x64xf32>, tensor<128xi32>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [0] column = 1 depth = [2] scales(%s : tensor<16xf32>)
      {indexing_maps = #maps, microkernel = #f32, packed_from = array<i64: 64, 16>, fields = #nibbles}
  return %p : tensor<4x16xf32>
}

func.func @few_halves(%x: tensor<4x64xf32>, %w: tensor<512xf16>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{has narrow panels of the wrong size}}
  %p = cpu.gemm ins(%x, %w : tensor<4x64xf32>, tensor<512xf16>) outs(%y : tensor<4x16xf32>)
      batch = [] rows = [0] column = 1 depth = [2]
      {indexing_maps = #maps, microkernel = #f32, packed_from = array<i64: 64, 16>}
  return %p : tensor<4x16xf32>
}
