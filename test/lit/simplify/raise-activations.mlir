// RUN: stickle compile %s --emit simplify -o - | FileCheck %s

!t = tensor<4x8xf32>

func.func @main(%x: !t) -> (!t, !t, !t) {
  %half = arith.constant dense<0.5> : !t
  %one = arith.constant dense<1.0> : !t
  %root = arith.constant dense<1.41421354> : !t
  %scaled = arith.divf %x, %root : !t
  %erf = math.erf %scaled : !t
  %share = arith.addf %erf, %one : !t
  %twice = arith.mulf %x, %share : !t
  // CHECK-DAG: nn.gelu
  %gelu = arith.mulf %twice, %half : !t

  %exp = math.exp %x : !t
  %more = arith.addf %exp, %one : !t
  // CHECK-DAG: nn.sigmoid
  %sigmoid = arith.divf %exp, %more : !t

  // Another constant makes another function.
  // CHECK-DAG: math.tanh
  %tanh = math.tanh %scaled : !t
  %raised = arith.addf %tanh, %one : !t
  %other = arith.mulf %raised, %half : !t
  return %gelu, %sigmoid, %other : !t, !t, !t
}
