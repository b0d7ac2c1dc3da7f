// RUN: stickle-opt %s -split-input-file -verify-diagnostics -lower-to-calls='nnpa=z17' | FileCheck %s

// The call gets the op's row in the table, the four sizes, its parameter and its buffers.
// CHECK: module attributes {nn.accelerator = 17 : i64, nn.accelerator_ops = {{[0-9]+}} : i64}
// CHECK-NOT: nn.check
// CHECK: %[[SLOPE:.*]] = arith.constant 2.500000e-01 : f32
// CHECK: %[[Y:.*]] = nn.call "stickleZdnnUnary" ins({{.*}}, %[[SLOPE]], %arg0 : {{.*}} outs(%arg1 : {{.*}}alignment = 4096
// CHECK: return %[[Y]]
func.func @main(%x: tensor<2048xi16>, %out: tensor<2048xi16>) -> tensor<2048xi16> {
  %sizes = arith.constant dense<[4, 9]> : tensor<2xi64>
  %y = zlow.buffers ins(%x, %sizes : tensor<2048xi16>, tensor<2xi64>) outs(%out : tensor<2048xi16>) {
  ^bb0(%a: memref<2048xf16>, %shape: memref<2xi64>, %b: memref<2048xf16>):
    "zlow.leakyrelu"(%a, %shape, %b) {layout = "2D", alpha = 0.25 : f32}
        : (memref<2048xf16>, memref<2xi64>, memref<2048xf16>) -> ()
  } -> tensor<2048xi16>
  return %y : tensor<2048xi16>
}

// -----

// Sizes that come from data are checked against the buffers.
// CHECK: nn.check {{.*}}a size in the shape is {}
// CHECK: nn.check {{.*}}a buffer has {} elements, but its shape and layout take {}
// CHECK: nn.call "stickleZdnnBinary"
func.func @main(%x: tensor<2048xi16>, %sizes: tensor<2xi64>) -> tensor<2048xi16> {
  %out = tensor.empty() : tensor<2048xi16>
  %y = zlow.buffers ins(%x, %x, %sizes : tensor<2048xi16>, tensor<2048xi16>, tensor<2xi64>)
                    outs(%out : tensor<2048xi16>) {
  ^bb0(%a: memref<2048xf16>, %b: memref<2048xf16>, %shape: memref<2xi64>, %c: memref<2048xf16>):
    "zlow.add"(%a, %b, %shape, %c) {layout = "2D"}
        : (memref<2048xf16>, memref<2048xf16>, memref<2xi64>, memref<2048xf16>) -> ()
  } -> tensor<2048xi16>
  return %y : tensor<2048xi16>
}

// -----

// The CPU sticks, so this module needs no accelerator.
// CHECK: module {
// CHECK: zlow.encode
// CHECK-NOT: nn.call
func.func @main(%x: tensor<9xf32>, %out: tensor<2048xi16>) -> tensor<2048xi16> {
  %y = zlow.buffers ins(%x : tensor<9xf32>) outs(%out : tensor<2048xi16>) {
  ^bb0(%a: memref<9xf32>, %b: memref<2048xf16>):
    "zlow.stick"(%a, %b) : (memref<9xf32>, memref<2048xf16>) -> ()
  } -> tensor<2048xi16>
  return %y : tensor<2048xi16>
}

// -----

func.func @main(%x: memref<9xf32>, %out: memref<2048xf16>) {
  // expected-error @below {{cannot stand in a loop over elements}}
  "zlow.stick"(%x, %out) : (memref<9xf32>, memref<2048xf16>) -> ()
  return
}

// -----

// A buffer that is too small fails its check, and nothing is stored in it.
// CHECK: nn.check {{.*}}a buffer has {} elements
// CHECK: return %arg1
func.func @main(%x: tensor<9xf32>, %out: tensor<9xi16>) -> tensor<9xi16> {
  %y = zlow.buffers ins(%x : tensor<9xf32>) outs(%out : tensor<9xi16>) {
  ^bb0(%a: memref<9xf32>, %b: memref<9xf16>):
    "zlow.stick"(%a, %b) : (memref<9xf32>, memref<9xf16>) -> ()
  } -> tensor<9xi16>
  return %y : tensor<9xi16>
}
