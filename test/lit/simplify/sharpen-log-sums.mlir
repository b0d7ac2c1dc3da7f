// RUN: stickle-opt %s --normalize --sharpen-log-sums --clean-up | FileCheck %s

!all = tensor<4x8xf32>
!rows = tensor<4xf32>

// CHECK-LABEL: @exponentials
// CHECK-COUNT-2: linalg.generic {{.*}}"reduction"
// CHECK: math.log1p
func.func @exponentials(%x: !all, %rows: !rows) -> !rows {
  %zero = arith.constant 0.0 : f32
  %start = linalg.fill ins(%zero : f32) outs(%rows : !rows) -> !rows
  %terms = linalg.exp ins(%x : !all) outs(%x : !all) -> !all
  %sum = linalg.reduce { arith.addf } ins(%terms : !all) outs(%start : !rows) dimensions = [1]
  %y = linalg.log ins(%sum : !rows) outs(%rows : !rows) -> !rows
  return %y : !rows
}

// Splitting a sum that starts elsewhere would count its start twice.
// CHECK-LABEL: @another_start
// CHECK-NOT: math.log1p
func.func @another_start(%x: !all, %start: !rows) -> !rows {
  %terms = linalg.exp ins(%x : !all) outs(%x : !all) -> !all
  %sum = linalg.reduce { arith.addf } ins(%terms : !all) outs(%start : !rows) dimensions = [1]
  %y = linalg.log ins(%sum : !rows) outs(%start : !rows) -> !rows
  return %y : !rows
}
