// RUN: stickle-opt %s --normalize --clean-up --outline-kernels | FileCheck %s

// The keys are computed inside the forest's kernel, and so is what follows it. A step of the walk is
// an addition and a shift, with no comparison until all the trees have taken it.
// CHECK-LABEL: @main
// CHECK: nn.launch
// CHECK-NOT: nn.launch
// CHECK: func.func private
// CHECK: arith.fptoui
// CHECK: scf.while
// CHECK-NOT: arith.cmp
// CHECK: arith.shrui
// CHECK-NOT: arith.cmp
// CHECK: arith.shrui
// CHECK: scf.condition
// CHECK: math.exp
func.func @main(%x: tensor<100x1xf32>) -> tensor<100x1xf32> {
  %nodes = arith.constant dense<[1429, 0, 4]> : tensor<3xi64>
  %trees = arith.constant dense<[[0, 0], [2, 0]]> : tensor<2x2xi32>
  %leaves = arith.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %start = arith.constant dense<0.0> : tensor<100x1xf32>
  %empty = tensor.empty() : tensor<100x1xi32>
  %keys = linalg.map { arith.fptoui } ins(%x : tensor<100x1xf32>) outs(%empty : tensor<100x1xi32>)
  %sums = nn.forest %keys bits 8 nodes %nodes trees %trees leaves %leaves outs(%start)
      : (tensor<100x1xi32>, tensor<3xi64>, tensor<2x2xi32>, tensor<2x1xf32>, tensor<100x1xf32>)
      -> tensor<100x1xf32>
  %y = linalg.exp ins(%sums : tensor<100x1xf32>) outs(%start : tensor<100x1xf32>) -> tensor<100x1xf32>
  return %y : tensor<100x1xf32>
}
