// RUN: stickle-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{needs one size per dynamic dimension}}
  %y = nn.reshape %x [] : tensor<4xf32> to tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{cannot change the element type}}
  %y = nn.reshape %x [] : tensor<4xf32> to tensor<4xi32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{cannot change the number of elements}}
  %y = nn.reshape %x [] : tensor<4xf32> to tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{cannot change the element type}}
  %y = nn.view %x at %n [] : tensor<4xf32> to tensor<9xi8>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{cannot have more elements than its source}}
  %y = nn.view %x at %n [] : tensor<4xf32> to tensor<5xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{needs one size per dynamic dimension}}
  %y = nn.view %x at %n [%n] : tensor<4xf32> to tensor<2xf32>
  return
}

// -----

func.func @f(%holds: i1, %n: index) {
  // expected-error @+1 {{has 1 values for the 2}}
  nn.check %holds, "{} is not {}"(%n)
  return
}

// -----

func.func @f(%holds: i1, %n: index) {
  // expected-error @+1 {{has 1 values for the 0}}
  nn.check %holds, "wrong"(%n)
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @+1 {{must be floating-point-like}}
  %y = nn.sigmoid %x : i32
  return
}

// -----

func.func @f(%x: i64) {
  // expected-error @+1 {{must be index}}
  %y = "nn.opaque_size"(%x) : (i64) -> index
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{needs one argument of its body per operand}}
  nn.loops ins(%x : tensor<4xf32>) {
  ^body:
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{cannot pass 'tensor<4xf32>' to its body as 'memref<5xf32>'}}
  nn.loops ins(%x : tensor<4xf32>) {
  ^body(%buffer: memref<5xf32>):
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index, %one: f32) {
  // expected-error @+1 {{cannot give an input to 'memref.store'}}
  nn.loops ins(%x : tensor<4xf32>) {
  ^body(%buffer: memref<4xf32>):
    memref.store %one, %buffer[%n] : memref<4xf32>
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{cannot give an output to 'memref.dealloc'}}
  %y = nn.loops outs(%x : tensor<4xf32>) {
  ^body(%buffer: memref<4xf32>):
    memref.dealloc %buffer : memref<4xf32>
  } -> tensor<4xf32>
  return
}

// -----

!t = tensor<4xi8>
func.func @f(%x: !t) {
  // expected-error @+1 {{to be floating-point tensors of rank 3}}
  %y:3 = nn.recurrent lstm forward %x, %x, %x, %x, %x, %x outs(%x, %x, %x)
      : (!t, !t, !t, !t, !t, !t, !t, !t, !t) -> (!t, !t, !t)
  return
}

// -----

!x = tensor<5x2x3xf32>
!w = tensor<1x12x3xf32>
!r = tensor<1x12x4xf32>
!b = tensor<1x24xf32>
!h = tensor<1x2x4xf32>
!y = tensor<5x1x2x4xf32>
func.func @f(%x: !x, %w: !w, %r: !r, %b: !b, %h: !h, %y: !y) {
  // expected-error @+1 {{needs an initial cell state and 3 outputs for an LSTM}}
  %all, %last = nn.recurrent lstm forward %x, %w, %r, %b, %h outs(%y, %h)
      : (!x, !w, !r, !b, !h, !y, !h) -> (!y, !h)
  return
}

// -----

!x = tensor<5x2x3xf32>
!w = tensor<1x12x3xf32>
!r = tensor<1x12x4xf32>
!b = tensor<1x24xf32>
!h = tensor<1x2x4xf32>
!y = tensor<5x1x2x4xf32>
func.func @f(%x: !x, %w: !w, %r: !r, %b: !b, %h: !h, %y: !y) {
  // expected-error @+1 {{needs weights to be 'tensor<2x12x3xf32>', not 'tensor<1x12x3xf32>'}}
  %all, %last = nn.recurrent gru bidirectional %x, %w, %r, %b, %h outs(%y, %h)
      : (!x, !w, !r, !b, !h, !y, !h) -> (!y, !h)
  return
}

// -----

!x = tensor<5x2x3xf32>
!w = tensor<1x12x3xf32>
!r = tensor<1x12x4xf32>
!b = tensor<1x24xf16>
!h = tensor<1x2x4xf32>
!y = tensor<5x1x2x4xf32>
func.func @f(%x: !x, %w: !w, %r: !r, %b: !b, %h: !h, %y: !y) {
  // expected-error @+1 {{needs bias to be 'tensor<1x24xf32>', not 'tensor<1x24xf16>'}}
  %all, %last = nn.recurrent gru forward %x, %w, %r, %b, %h outs(%y, %h)
      : (!x, !w, !r, !b, !h, !y, !h) -> (!y, !h)
  return
}

// -----

!x = tensor<5x?x3xf32>
!w = tensor<1x12x3xf32>
!r = tensor<1x12x4xf32>
!b = tensor<1x24xf32>
!h = tensor<1x2x4xf32>
!y = tensor<6x1x2x4xf32>
func.func @f(%x: !x, %w: !w, %r: !r, %b: !b, %h: !h, %y: !y) {
  // expected-error @+1 {{needs the sequence to be 'tensor<5x1x?x4xf32>'}}
  %all, %last = nn.recurrent gru forward %x, %w, %r, %b, %h outs(%y, %h)
      : (!x, !w, !r, !b, !h, !y, !h) -> (!y, !h)
  return
}

// -----

!x = tensor<5x2x3xf32>
!w = tensor<1x12x3xf32>
!r = tensor<1x12x4xf32>
!b = tensor<1x24xf32>
!h = tensor<1x2x4xf32>
!y = tensor<5x1x2x4xf32>
!lengths = tensor<3xi32>
func.func @f(%x: !x, %w: !w, %r: !r, %b: !b, %h: !h, %y: !y, %lengths: !lengths) {
  // expected-error @+1 {{needs lengths to hold one integer per sequence}}
  %all, %last = nn.recurrent gru forward %x, %w, %r, %b, %h lengths %lengths outs(%y, %h)
      : (!x, !w, !r, !b, !h, !lengths, !y, !h) -> (!y, !h)
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{needs @nowhere to be a private function with a body}}
  nn.launch @nowhere items %n scratch %n cost %n
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{needs @kernel to be a private function with a body}}
  %y = nn.launch @kernel items %n scratch %n cost %n ins(%n : index)
      outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return
}
func.func private @kernel(index, !llvm.ptr, index, index, !llvm.ptr)

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{needs @kernel to have the type '(index, !llvm.ptr, index, index, !llvm.ptr) -> ()'}}
  %y = nn.launch @kernel items %n scratch %n cost %n ins(%n : index)
      outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return
}
func.func private @kernel(%n: i32, %y: !llvm.ptr, %begin: index, %end: index, %scratch: !llvm.ptr) {
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{to match type of corresponding result}}
  %y = nn.call "f" outs(%x : tensor<4xf32>) {alignment = 1} -> tensor<5xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs the name of a function}}
  nn.call "" {alignment = 1}
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{cannot pass 'memref<4xf32>' to a C function}}
  nn.call "f" ins(%x : memref<4xf32>) {alignment = 1}
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a power of two up to 4096, not 0}}
  nn.call "f" {alignment = 0}
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a power of two up to 4096, not 8192}}
  nn.call "f" {alignment = 8192}
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a buffer needs a slot unless it is borrowed}}
  %x = tensor.empty() {nn.buffers = [#nn.buffer<output>]} : tensor<f32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a power of two up to 4096, not 24}}
  %x = tensor.empty() {nn.buffers = [#nn.buffer<output slot 0 align 24>]} : tensor<f32>
  return
}

// -----

func.func @f(%holds: i1) {
  scf.if %holds {
    // expected-error @+1 {{expects parent op 'func.func'}}
    nn.arena
  }
  return
}

// -----

// Without values, braces are plain text.
func.func @f(%holds: i1) {
  nn.check %holds, "the set {} is empty"
  return
}
