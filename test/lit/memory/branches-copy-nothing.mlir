// RUN: stickle compile %s --emit memory -o - | FileCheck %s --implicit-check-not=linalg.copy

// A buffer that a loop doubles when it is full passes through the other branch as it is. No buffer
// is the output, whose size is known only at the end, so the one copy is made by the return.
// CHECK: tensor.empty({{.*}}) {nn.buffers = [#nn.buffer<own_arena slot 0>]}
// CHECK: scf.for
// CHECK: scf.if
// CHECK: tensor.empty({{.*}}) {nn.buffers = [#nn.buffer<own_arena slot 3>]}
// CHECK: } {nn.buffers = [#nn.buffer<own_arena slot 2>]}
// CHECK: } {nn.buffers = [#nn.buffer<own_arena slot 1>]}
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %steps = tensor.dim %x, %c0 : tensor<?xf32>
  %first = tensor.empty(%steps) : tensor<?xf32>
  %all = scf.for %step = %c0 to %steps step %c1 iter_args(%list = %first) -> tensor<?xf32> {
    %capacity = tensor.dim %list, %c0 : tensor<?xf32>
    %fits = arith.cmpi slt, %step, %capacity : index
    %roomy = scf.if %fits -> tensor<?xf32> {
      scf.yield %list : tensor<?xf32>
    } else {
      %twice = arith.addi %capacity, %capacity : index
      %larger = tensor.empty(%twice) : tensor<?xf32>
      %moved = nn.launch @kernel items %c1 scratch %c0 cost %c0 ins(%list : tensor<?xf32>)
          outs(%larger : tensor<?xf32>) -> tensor<?xf32>
      scf.yield %moved : tensor<?xf32>
    }
    %longer = nn.launch @kernel items %c1 scratch %c0 cost %c0 ins(%x : tensor<?xf32>)
        outs(%roomy : tensor<?xf32>) -> tensor<?xf32>
    scf.yield %longer : tensor<?xf32>
  }
  return %all : tensor<?xf32>
}

func.func private @kernel(%from: !llvm.ptr, %to: !llvm.ptr, %begin: index, %end: index, %scratch: !llvm.ptr) {
  return
}
