// RUN: stickle-opt --normalize --dequantize-lookups --clean-up %s | FileCheck %s

// CHECK-LABEL: func.func @constant_table
// CHECK: %[[BYTE:.*]] = tensor.extract {{.*}} : tensor<100x50xi8>
// CHECK-NEXT: nn.dequantize %[[BYTE]]
// CHECK-NOT: tensor<100x50xf32>
func.func @constant_table(%row: index) -> tensor<50xf32> {
  %table = arith.constant dense<3> : tensor<100x50xi8>
  %half = arith.constant 0.5 : f32
  %e = tensor.empty() : tensor<100x50xf32>
  %wide = linalg.map ins(%table : tensor<100x50xi8>) outs(%e : tensor<100x50xf32>)
      (%byte: i8, %unused: f32) {
    %real = nn.dequantize %byte scale(%half : f32) bits 8 : i8 to f32
    linalg.yield %real : f32
  }
  %y = tensor.generate {
  ^bb0(%i: index):
    %real = tensor.extract %wide[%row, %i] : tensor<100x50xf32>
    tensor.yield %real : f32
  } : tensor<50xf32>
  return %y : tensor<50xf32>
}

// CHECK-LABEL: func.func @widened_input
// CHECK: %[[HALF:.*]] = tensor.extract {{.*}} : tensor<100x50xf16>
// CHECK-NEXT: arith.extf %[[HALF]]
func.func @widened_input(%row: index, %table: tensor<100x50xf16>) -> tensor<50xf32> {
  %e = tensor.empty() : tensor<100x50xf32>
  %wide = linalg.copy ins(%table : tensor<100x50xf16>) outs(%e : tensor<100x50xf32>) -> tensor<100x50xf32>
  %y = tensor.generate {
  ^bb0(%i: index):
    %real = tensor.extract %wide[%row, %i] : tensor<100x50xf32>
    tensor.yield %real : f32
  } : tensor<50xf32>
  return %y : tensor<50xf32>
}

// An activation that is read many times over, as by a resize, is dequantized once.
// CHECK-LABEL: func.func @activation
// CHECK: tensor.extract {{.*}} : tensor<100x50xf32>
func.func @activation(%row: index, %table: tensor<100x50xi8>) -> tensor<400x50xf32> {
  %half = arith.constant 0.5 : f32
  %e = tensor.empty() : tensor<100x50xf32>
  %wide = linalg.map ins(%table : tensor<100x50xi8>) outs(%e : tensor<100x50xf32>)
      (%byte: i8, %unused: f32) {
    %real = nn.dequantize %byte scale(%half : f32) bits 8 : i8 to f32
    linalg.yield %real : f32
  }
  %y = tensor.generate {
  ^bb0(%j: index, %i: index):
    %real = tensor.extract %wide[%row, %i] : tensor<100x50xf32>
    tensor.yield %real : f32
  } : tensor<400x50xf32>
  return %y : tensor<400x50xf32>
}
