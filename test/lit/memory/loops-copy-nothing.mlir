// RUN: stickle compile %s --emit memory -o - | FileCheck %s --implicit-check-not=linalg.copy

// A recurrent layer's loop: the state moves between two buffers, and the sequence of states is
// written in place, straight into the output. Only the initial state, an input, is copied.
// CHECK: %[[STATE:.*]] = linalg.copy
// CHECK: %[[STATES:.*]] = tensor.empty({{.*}}) {nn.buffers = [#nn.buffer<output slot 0>]}
// CHECK: scf.for {{.*}} iter_args(%{{.*}} = %[[STATE]], %{{.*}} = %[[STATES]])
// CHECK-NEXT: tensor.empty({{.*}}) {nn.buffers = [#nn.buffer<own_arena slot 2>]}
// CHECK-COUNT-2: nn.launch
// CHECK: } {nn.buffers = [#nn.buffer<own_arena slot 1>]}
func.func @main(%initial: tensor<?xf32>) -> tensor<10x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c10 = arith.constant 10 : index
  %width = tensor.dim %initial, %c0 : tensor<?xf32>
  %blank = tensor.empty(%width) : tensor<10x?xf32>
  %fresh = tensor.empty(%width) : tensor<?xf32>
  %last, %all = scf.for %step = %c0 to %c10 step %c1 iter_args(%state = %initial, %states = %blank)
      -> (tensor<?xf32>, tensor<10x?xf32>) {
    %next = nn.launch @kernel items %c1 scratch %c0 cost %c0 ins(%state : tensor<?xf32>)
        outs(%fresh : tensor<?xf32>) -> tensor<?xf32>
    %more = nn.launch @kernel items %c1 scratch %c0 cost %c0 ins(%next : tensor<?xf32>)
        outs(%states : tensor<10x?xf32>) -> tensor<10x?xf32>
    scf.yield %next, %more : tensor<?xf32>, tensor<10x?xf32>
  }
  return %all : tensor<10x?xf32>
}

func.func private @kernel(%from: !llvm.ptr, %to: !llvm.ptr, %begin: index, %end: index, %scratch: !llvm.ptr) {
  return
}
