// RUN: stickle-opt %s --normalize --select-microkernels | FileCheck %s --check-prefix=EARLY
// RUN: stickle-opt %s --normalize --select-unpacked | FileCheck %s

// A product of constants waits for their evaluation. If it is still there afterwards, it gets a
// micro-kernel like any other.
// EARLY-NOT: cpu.gemm
// CHECK: cpu.gemm ins({{.*}} : tensor<40x100xf32>, tensor<100x60xf32>)
// CHECK-NOT: packed_from
func.func @main() -> tensor<40x60xf32> {
  %x = arith.constant dense_resource<__elided__> : tensor<40x100xf32>
  %w = arith.constant dense_resource<__elided__> : tensor<100x60xf32>
  %zeros = arith.constant dense<0.0> : tensor<40x60xf32>
  %p = linalg.matmul ins(%x, %w : tensor<40x100xf32>, tensor<100x60xf32>)
      outs(%zeros : tensor<40x60xf32>) -> tensor<40x60xf32>
  return %p : tensor<40x60xf32>
}
