// RUN: stickle compile %s --target z16 --emit place -o - | FileCheck %s
// RUN: stickle compile %s --target z16 --nnpa-fallback --emit place -o - \
// RUN:   | FileCheck %s --check-prefix=SHARED
// RUN: stickle-opt %s -normalize -place='nnpa=z16' | FileCheck %s

// A few rows do not pay for starting the accelerator, and many do.
// CHECK-LABEL: func @main
// CHECK: "zhigh.Tanh"
// CHECK-LABEL: func @variant_0
// CHECK-NOT: zhigh
// CHECK: func private @choose_variant(%{{.*}}: index {nn.input_axis = array<i64: 0, 0>}) -> i64
// CHECK-SAME: nn.variants = [@variant_0, @main]

// The fallback is the variant that offloads nothing.
// SHARED-NOT: @variant_0
// SHARED: nn.variants = [@fallback, @main]
func.func @main(%x: tensor<?x64xf32>) -> tensor<?x64xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x64xf32>
  %empty = tensor.empty(%rows) : tensor<?x64xf32>
  %y = linalg.tanh ins(%x : tensor<?x64xf32>) outs(%empty : tensor<?x64xf32>) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}
