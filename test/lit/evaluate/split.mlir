// RUN: stickle-opt --split-input-file --normalize --evaluate-constants --clean-up %s | FileCheck %s

// Evaluating links a library, which leaves the tool's passes in place for the next piece.
// CHECK: arith.constant dense<[4, 9]>
func.func @main() -> tensor<2xi32> {
  %c = arith.constant dense<[2, 3]> : tensor<2xi32>
  %e = tensor.empty() : tensor<2xi32>
  %y = linalg.mul ins(%c, %c : tensor<2xi32>, tensor<2xi32>) outs(%e : tensor<2xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}

// -----

// CHECK: arith.constant dense<[16, 25]>
func.func @main() -> tensor<2xi32> {
  %c = arith.constant dense<[4, 5]> : tensor<2xi32>
  %e = tensor.empty() : tensor<2xi32>
  %y = linalg.mul ins(%c, %c : tensor<2xi32>, tensor<2xi32>) outs(%e : tensor<2xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}
