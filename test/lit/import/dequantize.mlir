// RUN: split-file %s %t
// RUN: stickle compile %t/tosa.mlir --emit import -o - | FileCheck %s --check-prefix=TOSA
// RUN: stickle compile %t/named.mlir --emit import -o - | FileCheck %s --check-prefix=NAMED
// RUN: stickle compile %t/spelled.mlir --emit import -o - | FileCheck %s --check-prefix=SPELLED

//--- tosa.mlir
// TOSA: nn.dequantize %in zero_point(%c-7_i8 : i8) bits 8 : i8 to i16
// TOSA-NOT: nn.dequantize
func.func @main(%x: tensor<1x4x8xi8>, %w: tensor<1x8x3xi8>) -> tensor<1x4x3xi32> {
  %xz = "tosa.const"() {values = dense<-7> : tensor<1xi8>} : () -> tensor<1xi8>
  %wz = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %y = tosa.matmul %x, %w, %xz, %wz
      : (tensor<1x4x8xi8>, tensor<1x8x3xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x4x3xi32>
  return %y : tensor<1x4x3xi32>
}

//--- named.mlir
// A zero point that is no byte keeps its type.
// NAMED: nn.dequantize %in zero_point(%c1000_i32 : i32) bits 8 : i8 to i32
func.func @main(%x: tensor<4x8xi8>, %w: tensor<8x3xi8>, %sums: tensor<4x3xi32>) -> tensor<4x3xi32> {
  %xz = arith.constant -7 : i32
  %wz = arith.constant 1000 : i32
  %y = linalg.quantized_matmul ins(%x, %w, %xz, %wz : tensor<4x8xi8>, tensor<8x3xi8>, i32, i32)
      outs(%sums : tensor<4x3xi32>) -> tensor<4x3xi32>
  return %y : tensor<4x3xi32>
}

//--- spelled.mlir
// A difference that is used further is no centring.
// SPELLED: nn.dequantize %in zero_point(%in_0 : i8) unsigned bits 8 : i8 to i32
// SPELLED-NEXT: linalg.yield
// SPELLED-NOT: nn.dequantize
func.func @main(%x: tensor<8xi8>, %z: tensor<8xi8>) -> (tensor<8xi32>, tensor<8xi32>) {
  %empty = tensor.empty() : tensor<8xi32>
  %centred = linalg.map ins(%x, %z : tensor<8xi8>, tensor<8xi8>) outs(%empty : tensor<8xi32>)
      (%byte: i8, %zero: i8, %unused: i32) {
    %a = arith.extui %byte : i8 to i32
    %b = arith.extui %zero : i8 to i32
    %step = arith.subi %a, %b : i32
    linalg.yield %step : i32
  }
  %squares = linalg.map ins(%x, %z : tensor<8xi8>, tensor<8xi8>) outs(%empty : tensor<8xi32>)
      (%byte: i8, %zero: i8, %unused: i32) {
    %a = arith.extui %byte : i8 to i32
    %b = arith.extui %zero : i8 to i32
    %step = arith.subi %a, %b : i32
    %square = arith.muli %step, %step : i32
    linalg.yield %square : i32
  }
  return %centred, %squares : tensor<8xi32>, tensor<8xi32>
}
