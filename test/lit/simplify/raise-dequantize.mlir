// RUN: stickle-opt %s --normalize --raise-dequantize | FileCheck %s

// CHECK-LABEL: @centred
// CHECK: nn.dequantize %in zero_point(%c-56_i8 : i8) unsigned bits 8 : i8 to i16
func.func @centred(%x: tensor<8xi8>, %y: tensor<8xi16>) -> tensor<8xi16> {
  %zero = arith.constant 200 : i16
  %r = linalg.map ins(%x : tensor<8xi8>) outs(%y : tensor<8xi16>) (%in: i8, %unused: i16) {
    %wide = arith.extui %in : i8 to i16
    %step = arith.subi %wide, %zero : i16
    linalg.yield %step : i16
  }
  return %r : tensor<8xi16>
}

// CHECK-LABEL: @reversed
// CHECK-NOT: nn.dequantize
func.func @reversed(%x: tensor<8xi8>, %y: tensor<8xi16>) -> tensor<8xi16> {
  %zero = arith.constant 200 : i16
  %r = linalg.map ins(%x : tensor<8xi8>) outs(%y : tensor<8xi16>) (%in: i8, %unused: i16) {
    %wide = arith.extui %in : i8 to i16
    %step = arith.subi %zero, %wide : i16
    linalg.yield %step : i16
  }
  return %r : tensor<8xi16>
}
