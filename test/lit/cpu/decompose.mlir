// RUN: stickle-opt %s --decompose | FileCheck %s

// A narrow softmax is computed in f32.
// CHECK-LABEL: @softmax
// CHECK: arith.extf
// CHECK: arith.maxnumf {{.*}} : f32
// CHECK: math.exp
// CHECK: arith.divf
// CHECK: arith.truncf
// CHECK-NOT: linalg.softmax
func.func @softmax(%x: tensor<4x9xf16>) -> tensor<4x9xf16> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<4x9xf16>) outs(%x : tensor<4x9xf16>) -> tensor<4x9xf16>
  return %y : tensor<4x9xf16>
}

// CHECK-LABEL: @concat
// CHECK: %[[FIRST:.*]] = tensor.insert_slice %arg0 into %{{.*}}[0, 0] [4, 2]
// CHECK: tensor.insert_slice %arg1 into %[[FIRST]][0, 2] [4, 3]
func.func @concat(%a: tensor<4x2xf32>, %b: tensor<4x3xf32>) -> tensor<4x5xf32> {
  %y = tensor.concat dim(1) %a, %b : (tensor<4x2xf32>, tensor<4x3xf32>) -> tensor<4x5xf32>
  return %y : tensor<4x5xf32>
}

// A chain copies each piece once. One that something else reads too is a piece itself.
// CHECK-LABEL: @chain
// CHECK: tensor.insert_slice %arg0
// CHECK: %[[SHARED:.*]] = tensor.insert_slice %arg1
// CHECK: tensor.empty() : tensor<10xf32>
// CHECK-NEXT: tensor.insert_slice %[[SHARED]] into %{{.*}}[0] [5]
// CHECK-NEXT: tensor.insert_slice %arg0 into %{{.*}}[5] [2]
// CHECK-NEXT: tensor.insert_slice %arg1 into %{{.*}}[7] [3]
func.func @chain(%a: tensor<2xf32>, %b: tensor<3xf32>) -> (tensor<5xf32>, tensor<10xf32>) {
  %shared = tensor.concat dim(0) %a, %b : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  %inner = tensor.concat dim(0) %shared, %a : (tensor<5xf32>, tensor<2xf32>) -> tensor<7xf32>
  %y = tensor.concat dim(0) %inner, %b : (tensor<7xf32>, tensor<3xf32>) -> tensor<10xf32>
  return %shared, %y : tensor<5xf32>, tensor<10xf32>
}
