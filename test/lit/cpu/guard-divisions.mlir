// RUN: stickle-opt %s --guard-divisions | FileCheck %s

// CHECK-LABEL: @signed
// CHECK: arith.cmpi eq, %arg1, %c0_i32
// CHECK: arith.cmpi eq, %{{.*}}, %c-1_i32
// CHECK: %[[DIVIDEND:.*]] = arith.select
// CHECK: %[[DIVISOR:.*]] = arith.select
// CHECK: arith.divsi %[[DIVIDEND]], %[[DIVISOR]]
func.func @signed(%a: i32, %b: i32) -> i32 {
  %q = arith.divsi %a, %b : i32
  return %q : i32
}

// CHECK-LABEL: @positive
// CHECK-NOT: arith.select
// CHECK: arith.divsi %arg0, %c7_i32
func.func @positive(%a: i32) -> i32 {
  %seven = arith.constant 7 : i32
  %q = arith.divsi %a, %seven : i32
  return %q : i32
}
