// RUN: split-file %s %t
// RUN: not stickle compile %t/rank.mlir --emit check-ports 2>&1 | FileCheck %s --check-prefix=RANK
// RUN: not stickle compile %t/name.mlir --emit check-ports 2>&1 | FileCheck %s --check-prefix=NAME

//--- rank.mlir
// RANK: error: input 'input_0' has 17 dimensions, and the limit is 16
!t = tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>
func.func @main(%x: !t) -> !t {
  return %x : !t
}

//--- name.mlir
// NAME: error: an output has a zero byte in the name 'a\0b'
func.func @main(%x: tensor<f32>) -> (tensor<f32> {nn.port = {name = "a\00b"}}) {
  return %x : tensor<f32>
}
