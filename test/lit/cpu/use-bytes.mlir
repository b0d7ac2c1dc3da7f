// RUN: stickle-opt %s --normalize --pack-weights=target=x86-64-v3 --evaluate-constants \
// RUN:   --use-bytes=target=x86-64-v3 --clean-up | FileCheck %s

// CHECK: cpu.patched {{.*}} {narrow_steps = 4 : i64} : (tensor<2x8x16x4xi8>,
// CHECK: "reduction"{{.*}} ins({{.*}} : tensor<7x30xi8>, tensor<2x8x16x4xi16>,
// CHECK: arith.extui
func.func @main(%x: tensor<7x30xi8>, %sums: tensor<7x32xi32>) -> tensor<7x32xi32> {
  %w = arith.constant dense<3> : tensor<30x32xi16>
  %zero = arith.constant 100 : i8
  %empty = tensor.empty() : tensor<7x30xi16>
  %centred = linalg.map ins(%x : tensor<7x30xi8>) outs(%empty : tensor<7x30xi16>)
      (%byte: i8, %unused: i16) {
    %step = nn.dequantize %byte zero_point(%zero : i8) unsigned bits 8 : i8 to i16
    linalg.yield %step : i16
  }
  %y = linalg.matmul ins(%centred, %w : tensor<7x30xi16>, tensor<30x32xi16>)
      outs(%sums : tensor<7x32xi32>) -> tensor<7x32xi32>
  return %y : tensor<7x32xi32>
}
