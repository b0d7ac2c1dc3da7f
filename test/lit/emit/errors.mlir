// RUN: split-file %s %t
// RUN: not stickle compile %t/abort.mlir -o %t/m.so 2>&1 | FileCheck %s --check-prefix=ABORT
// RUN: not stickle compile %t/operands.mlir -o %t/m.so 2>&1 | FileCheck %s --check-prefix=OPERANDS
// RUN: not stickle compile %t/call.mlir -o %t/m.so 2>&1 | FileCheck %s --check-prefix=CALL
// RUN: not test -e %t/m.so

//--- abort.mlir
func.func @main(%x: tensor<i1>) -> tensor<i1> {
  %n = arith.constant 1 : index
  %y = nn.launch @kernel items %n scratch %n cost %n outs(%x : tensor<i1>) -> tensor<i1>
  return %y : tensor<i1>
}
func.func private @kernel(%x: !llvm.ptr, %begin: index, %end: index, %scratch: !llvm.ptr) {
  // ABORT: error: {{.*}}'llvm.intr.trap'
  llvm.intr.trap
  return
}

//--- operands.mlir
func.func @main(%x: tensor<i1>) -> tensor<i1> {
  %n = arith.constant 1 : index
  // OPERANDS: error: {{.*}}needs @kernel to have the type '(!llvm.ptr, index, index, !llvm.ptr) -> ()'
  %y = nn.launch @kernel items %n scratch %n cost %n outs(%x : tensor<i1>) -> tensor<i1>
  return %y : tensor<i1>
}
func.func private @kernel(%begin: index, %end: index, %scratch: !llvm.ptr) {
  return
}

//--- call.mlir
func.func @main(%x: tensor<i1>) -> tensor<i1> {
  // CALL: error: linking failed: {{.*}}symbol: nowhere
  %y = nn.call "nowhere" outs(%x : tensor<i1>) {alignment = 1} -> tensor<i1>
  return %y : tensor<i1>
}
