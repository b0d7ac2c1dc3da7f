// RUN: stickle-opt %s --verify-memory-plan --split-input-file --verify-diagnostics

func.func @overlap() {
  nn.arena
  %a = tensor.empty() {nn.buffers = [#nn.buffer<shared_arena slot 0>]} : tensor<8xf32>
  // expected-error @+1 {{slot 0 still holds a live buffer}}
  %b = tensor.empty() {nn.buffers = [#nn.buffer<shared_arena slot 0>]} : tensor<8xf32>
  nn.call "read" ins(%a, %b : tensor<8xf32>, tensor<8xf32>) {alignment = 1}
  return
}

// -----

// expected-error @+1 {{needs exactly one nn.arena}}
func.func @no_arena() {
  return
}

// -----

func.func @storage(%x: tensor<index>) -> tensor<8xf32> {
  // expected-error @+1 {{storage cannot be shared_arena}}
  %too_early = tensor.empty() {nn.buffers = [#nn.buffer<shared_arena slot 0>]} : tensor<8xf32>
  nn.arena
  // expected-error @+1 {{storage cannot be borrowed}}
  %unplanned = tensor.empty() : tensor<8xf32>
  %count = tensor.extract %x[] : tensor<index>
  // expected-error @+1 {{storage cannot be shared_arena}}
  %sized_by_data = tensor.empty(%count) {nn.buffers = [#nn.buffer<shared_arena slot 1>]} : tensor<?xf32>
  // expected-error @+1 {{storage cannot be output}}
  %not_returned = tensor.empty() {nn.buffers = [#nn.buffer<output slot 0>]} : tensor<8xf32>
  // expected-error @+1 {{storage cannot be own_arena}}
  %constant = arith.constant {nn.buffers = [#nn.buffer<own_arena slot 0>]} dense<1.0> : tensor<8xf32>
  return %unplanned : tensor<8xf32>
}

// -----

func.func @forwarded(%condition: i1) {
  nn.arena
  %either = scf.if %condition -> tensor<8xf32> {
    %a = tensor.empty() {nn.buffers = [#nn.buffer<own_arena slot 1>]} : tensor<8xf32>
    scf.yield %a : tensor<8xf32>
  } else {
    %b = tensor.empty() {nn.buffers = [#nn.buffer<shared_arena slot 0>]} : tensor<8xf32>
    // expected-error @+1 {{only a buffer with its own arena can be forwarded}}
    scf.yield %b : tensor<8xf32>
  } {nn.buffers = [#nn.buffer<own_arena slot 0>]}
  return
}
