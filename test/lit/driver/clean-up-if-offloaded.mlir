// RUN: stickle-opt %s --clean-up-if-offloaded=nnpa=z16 | FileCheck %s --check-prefix=ON
// RUN: stickle-opt %s --clean-up-if-offloaded=nnpa=off | FileCheck %s --check-prefix=OFF

// ON: @main
// ON-NEXT: return
// OFF: math.exp
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %unused = math.exp %x : tensor<4xf32>
  return %x : tensor<4xf32>
}
