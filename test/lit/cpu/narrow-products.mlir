// RUN: stickle-opt %s --normalize --narrow-products=precision=16bit | FileCheck %s
// RUN: stickle-opt %s --normalize --narrow-products | FileCheck %s --check-prefix=KEPT
// RUN: stickle-opt %s --normalize --narrow-products='precision=16bit target=z15' \
// RUN:   | FileCheck %s --check-prefix=KEPT

// KEPT-NOT: xi16>

// CHECK-LABEL: @wide
// CHECK: linalg.generic {{.*}} tensor<40x128xi16>, tensor<128x96xi16>) outs({{.*}} tensor<40x96xi32>)
// CHECK: arith.sitofp
func.func @wide(%x: tensor<40x128xf32>, %y: tensor<40x96xf32>) -> tensor<40x96xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<128x96xf32>
  %p = linalg.matmul ins(%x, %w : tensor<40x128xf32>, tensor<128x96xf32>)
      outs(%y : tensor<40x96xf32>) -> tensor<40x96xf32>
  return %p : tensor<40x96xf32>
}

// CHECK-LABEL: @few_columns
// CHECK-NOT: xi16>
func.func @few_columns(%x: tensor<40x1024xf32>, %y: tensor<40x8xf32>) -> tensor<40x8xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<1024x8xf32>
  %p = linalg.matmul ins(%x, %w : tensor<40x1024xf32>, tensor<1024x8xf32>)
      outs(%y : tensor<40x8xf32>) -> tensor<40x8xf32>
  return %p : tensor<40x8xf32>
}
