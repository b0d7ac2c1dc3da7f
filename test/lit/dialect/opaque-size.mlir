// RUN: stickle-opt %s --clean-up | FileCheck %s

// What is known about the operand says nothing about the result, unless it is a constant.
// CHECK-LABEL: @opaque
// CHECK: nn.check %{{.*}}, "symbol"
// CHECK-NOT: nn.check
func.func @opaque(%n: index) {
  %hidden = nn.opaque_size %n
  %same = arith.cmpi eq, %n, %hidden : index
  nn.check %same, "symbol"
  %c7 = arith.constant 7 : index
  %seven = nn.opaque_size %c7
  %folded = arith.cmpi eq, %c7, %seven : index
  nn.check %folded, "constant"
  return
}
