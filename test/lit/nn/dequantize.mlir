// RUN: stickle-opt %s --split-input-file --verify-diagnostics --clean-up | FileCheck %s

// A zero point of 0 and a scale of 1 fold away, and others stay.
// CHECK-LABEL: func.func @neutral_parameters
// CHECK: nn.dequantize %arg0 unsigned bits 4 : i8 to f32
// CHECK: nn.dequantize %arg0 zero_point(%arg1 : i8) scale(%arg2 : f16) bits 8 : i8 to f32
func.func @neutral_parameters(%x: i8, %zero: i8, %scale: f16) -> (f32, f32) {
  %c0 = arith.constant 0 : i8
  %c1 = arith.constant 1.0 : f32
  %a = nn.dequantize %x zero_point(%c0 : i8) scale(%c1 : f32) unsigned bits 4 : i8 to f32
  %b = nn.dequantize %x zero_point(%zero : i8) scale(%scale : f16) bits 8 : i8 to f32
  return %a, %b : f32, f32
}

// -----

func.func @more_bits_than_stored(%x: i8) -> f32 {
  // expected-error @+1 {{needs from 2 to 8 bits}}
  %y = nn.dequantize %x bits 9 : i8 to f32
  return %y : f32
}

// -----

func.func @long_integers(%x: i64) -> f32 {
  // expected-error @+1 {{makes floats of at most 32-bit integers}}
  %y = nn.dequantize %x bits 64 : i64 to f32
  return %y : f32
}

// -----

func.func @scaled_integer(%x: i8, %scale: f32) -> i16 {
  // expected-error @+1 {{needs a float result for a scale or a float zero point}}
  %y = nn.dequantize %x scale(%scale : f32) bits 8 : i8 to i16
  return %y : i16
}

// -----

func.func @integer_less_a_float(%x: i8, %zero: f32) -> i16 {
  // expected-error @+1 {{needs a float result for a scale or a float zero point}}
  %y = nn.dequantize %x zero_point(%zero : f32) bits 8 : i8 to i16
  return %y : i16
}

// -----

func.func @scalar_among_vectors(%x: vector<4xi8>, %scale: f32) -> vector<4xf32> {
  // expected-error @+1 {{requires the same shape for all operands and results}}
  %y = nn.dequantize %x scale(%scale : f32) bits 8 : vector<4xi8> to vector<4xf32>
  return %y : vector<4xf32>
}
