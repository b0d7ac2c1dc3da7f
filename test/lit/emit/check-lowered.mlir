// RUN: stickle-opt %s --check-lowered --split-input-file --verify-diagnostics

func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{cannot generate code for 'math.exp'}}
  %y = math.exp %x : tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func private @kernel(%begin: index, %end: index, %scratch: !llvm.ptr) {
  // expected-error @+1 {{cannot generate code for 'memref.alloc'}}
  %buffer = memref.alloc() : memref<8xf32>
  return
}

// -----

// Scalar arithmetic may stay in the entry.
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %number = tensor.extract %x[] : tensor<f32>
  %root = math.sqrt %number : f32
  %y = tensor.from_elements %root : tensor<f32>
  return %y : tensor<f32>
}
