// RUN: stickle compile %s --target z16 --nnpa-fallback --placement all --emit place -o - | FileCheck %s
// RUN: stickle compile %s --target z16 --nnpa-fallback --emit place -o - | FileCheck %s --check-prefix=CPU

// CHECK-LABEL: func @main
// CHECK: "zhigh.Tanh"
// CHECK-LABEL: func @fallback
// CHECK-NOT: zhigh
// CHECK: math.tanh
// CHECK-NOT: zhigh

// The cost model keeps so small an op on the CPU, and then there is nothing to fall back from.
// CPU: math.tanh
// CPU-NOT: @fallback
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %y = math.tanh %x : tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}
