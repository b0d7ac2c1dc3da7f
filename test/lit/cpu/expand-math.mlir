// RUN: stickle-opt %s --expand-math | FileCheck %s --check-prefixes=CHECK,V3
// RUN: stickle-opt %s --expand-math=target=x86-64 | FileCheck %s --check-prefixes=CHECK,SSE

// CHECK-LABEL: @polynomial
// CHECK-NOT: {{math.exp |nn.sigmoid}}
// V3: math.fma {{.*}} : vector<8xf32>
// SSE-NOT: math.fma
func.func @polynomial(%x: vector<8xf32>) -> vector<8xf32> {
  %e = math.exp %x : vector<8xf32>
  %y = nn.sigmoid %e : vector<8xf32>
  return %y : vector<8xf32>
}

// CHECK-LABEL: @half
// V3: arith.extf {{.*}} : f16 to f32
// SSE-NOT: arith.extf
// CHECK: arith.addf {{.*}} : f32
func.func @half(%x: f16) -> f16 {
  %y = arith.addf %x, %x : f16
  return %y : f16
}
