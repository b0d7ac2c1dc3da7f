// RUN: stickle-opt %s --split-input-file --normalize --raise-dequantize --select-microkernels --clean-up 2>%t \
// RUN:   | FileCheck %s -DPANELS=1x4x100x16x1 -DNAME=f32_fma -DCOLUMNS=16 --check-prefixes=CHECK,V3
// RUN: FileCheck %s --input-file %t --check-prefix=WHY
// RUN: stickle-opt %s --split-input-file --normalize --raise-dequantize --select-microkernels=target=x86-64-v4-vnni \
// RUN:   --clean-up | FileCheck %s -DPANELS=1x1x100x64x1 -DNAME=f32_fma -DCOLUMNS=64 --check-prefixes=CHECK,VNNI
// RUN: stickle-opt %s --split-input-file --normalize --raise-dequantize --select-microkernels=target=x86-64 --clean-up \
// RUN:   | FileCheck %s -DPANELS=1x8x100x8x1 -DNAME=f32 -DCOLUMNS=8 --check-prefixes=CHECK,SSE

// CHECK-LABEL: @constant_weights
// CHECK: cpu.gemm ins(%arg0, %{{.*}} : tensor<7x100xf32>, tensor<[[PANELS]]xf32>)
// CHECK-SAME: batch = [] rows = [0] column = 1 depth = [2]
// CHECK-SAME: name = "[[NAME]]", {{.*}} columns = [[COLUMNS]],
// CHECK-SAME: packed_from = array<i64: 100, 60>
// WHY: remark: missed direct: it has too few rows
// WHY: remark: uses gemm with the micro-kernel f32_fma on a tile of 6x16{{$}}
func.func @constant_weights(%x: tensor<7x100xf32>, %y: tensor<7x60xf32>) -> tensor<7x60xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<100x60xf32>
  %p = linalg.matmul ins(%x, %w : tensor<7x100xf32>, tensor<100x60xf32>)
      outs(%y : tensor<7x60xf32>) -> tensor<7x60xf32>
  return %p : tensor<7x60xf32>
}

// -----

// CHECK-LABEL: @one_row_of_activations
// CHECK-NOT: cpu.
// CHECK: "reduction"
// WHY: remark: missed gemm: with one row, packing in each call would cost as much as the product
// WHY: remark: uses a plain reduction
func.func @one_row_of_activations(%x: tensor<1x100xf32>, %w: tensor<100x60xf32>, %y: tensor<1x60xf32>)
    -> tensor<1x60xf32> {
  %p = linalg.matmul ins(%x, %w : tensor<1x100xf32>, tensor<100x60xf32>)
      outs(%y : tensor<1x60xf32>) -> tensor<1x60xf32>
  return %p : tensor<1x60xf32>
}

// -----

// The kernel pads the last pair of weights that arrive at run time.
// CHECK-LABEL: @odd_depth
// CHECK: cpu.gemm {{.*}}<name = "i16_
func.func @odd_depth(%x: tensor<7x31xi8>, %w: tensor<31x32xi8>, %y: tensor<7x32xi32>) -> tensor<7x32xi32> {
  %p = linalg.matmul ins(%x, %w : tensor<7x31xi8>, tensor<31x32xi8>)
      outs(%y : tensor<7x32xi32>) -> tensor<7x32xi32>
  return %p : tensor<7x32xi32>
}

// -----

// CHECK-LABEL: @bytes
// V3: cpu.gemm ins({{.*}} : tensor<7x30xi8>, tensor<1x2x8x16x4xi8>) {{.*}} left_unsigned, {{.*}} "u8i8_pmaddubsw_by4"
// V3: arith.subi
// VNNI: cpu.gemm ins({{.*}} : tensor<7x30xi8>, tensor<1x1x8x32x4xi8>) {{.*}} "u8i8_vpdpbusd"
// SSE: cpu.gemm ins({{.*}} : tensor<7x30xi16>, tensor<1x4x15x8x2xi16>) {{.*}} "i16_pmaddwd"

// Two products of 255 × 100 pass 16 bits, so only a kernel that never saturates keeps these as bytes.
// V3: cpu.gemm {{.*}} "i16_pmaddwd"
// VNNI: cpu.gemm {{.*}} "u8i8_vpdpbusd"
// WHY: remark: missed u8i8_pmaddubsw: too many of the weights are too large for it
!sums = tensor<7x32xi32>
func.func @bytes(%x: tensor<7x30xi8>, %sums: !sums) -> (!sums, !sums) {
  %small = arith.constant dense<3> : tensor<30x32xi16>
  %large = arith.constant dense<100> : tensor<30x32xi16>
  %zero = arith.constant 100 : i16
  %empty = tensor.empty() : tensor<7x30xi16>
  %centred = linalg.map ins(%x : tensor<7x30xi8>) outs(%empty : tensor<7x30xi16>)
      (%byte: i8, %unused: i16) {
    %wide = arith.extui %byte : i8 to i16
    %step = arith.subi %wide, %zero : i16
    linalg.yield %step : i16
  }
  %y = linalg.matmul ins(%centred, %small : tensor<7x30xi16>, tensor<30x32xi16>) outs(%sums : !sums) -> !sums
  %z = linalg.matmul ins(%centred, %large : tensor<7x30xi16>, tensor<30x32xi16>) outs(%sums : !sums) -> !sums
  return %y, %z : !sums, !sums
}

// -----

// CHECK-LABEL: @stride_one
// CHECK: cpu.winograd ins({{.*}} : tensor<1x18x18x32xf32>, tensor<1x36x2048xf32>) {{.*}}<name = "[[NAME]]"
func.func @stride_one(%x: tensor<1x16x16x32xf32>, %y: tensor<1x14x14x64xf32>) -> tensor<1x14x14x64xf32> {
  %low = arith.constant -1.0 : f64
  %high = arith.constant 1.0 : f64
  %seed = arith.constant 7 : i32
  %empty = tensor.empty() : tensor<288x64xf32>
  %random = linalg.fill_rng_2d ins(%low, %high, %seed : f64, f64, i32)
      outs(%empty : tensor<288x64xf32>) -> tensor<288x64xf32>
  %w = nn.reshape %random[] : tensor<288x64xf32> to tensor<3x3x32x64xf32>
  %c = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x16x16x32xf32>, tensor<3x3x32x64xf32>)
      outs(%y : tensor<1x14x14x64xf32>) -> tensor<1x14x14x64xf32>
  return %c : tensor<1x14x14x64xf32>
}

// -----

// CHECK-LABEL: @box_filter
// CHECK: cpu.gemm
// WHY: remark: missed winograd: a filter looks designed or masked
func.func @box_filter(%x: tensor<1x16x16x32xf32>, %y: tensor<1x14x14x64xf32>) -> tensor<1x14x14x64xf32> {
  %w = arith.constant dense<0.111> : tensor<3x3x32x64xf32>
  %c = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x16x16x32xf32>, tensor<3x3x32x64xf32>)
      outs(%y : tensor<1x14x14x64xf32>) -> tensor<1x14x14x64xf32>
  return %c : tensor<1x14x14x64xf32>
}

// -----

// CHECK-LABEL: @stride_two
// CHECK: cpu.gemm {{.*}} batch = [] rows = [1, 2] column = 3 depth = [4, 5, 6]
// WHY: remark: missed winograd: it is no 3x3 convolution of stride 1 with its channels last
func.func @stride_two(%x: tensor<1x29x29x32xf32>, %y: tensor<1x14x14x64xf32>) -> tensor<1x14x14x64xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<3x3x32x64xf32>
  %c = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}
      ins(%x, %w : tensor<1x29x29x32xf32>, tensor<3x3x32x64xf32>)
      outs(%y : tensor<1x14x14x64xf32>) -> tensor<1x14x14x64xf32>
  return %c : tensor<1x14x14x64xf32>
}

// -----

// CHECK-LABEL: @depthwise
// CHECK: cpu.direct {{.*}} batch = [1] rows = [2] column = 3 depth = [4, 5] groups = [] {{.*}} slides
func.func @depthwise(%x: tensor<1x16x16x32xf32>, %y: tensor<1x14x14x32xf32>) -> tensor<1x14x14x32xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<3x3x32xf32>
  %c = linalg.depthwise_conv_2d_nhwc_hwc ins(%x, %w : tensor<1x16x16x32xf32>, tensor<3x3x32xf32>)
      outs(%y : tensor<1x14x14x32xf32>) -> tensor<1x14x14x32xf32>
  return %c : tensor<1x14x14x32xf32>
}
