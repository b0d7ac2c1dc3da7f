// RUN: stickle-opt %s --hide-offsets | FileCheck %s

// Only the offset that differs is hidden, and the lone slice of another shape keeps its own.
// CHECK-LABEL: @steps
// CHECK-COUNT-17: tensor.extract_slice %arg0[1, %{{.*}}] [2, 1]
// CHECK: tensor.extract_slice %arg0[1, 3] [2, 2]
func.func @steps(%x: tensor<3x20xf32>) {
  %0 = tensor.extract_slice %x[1, 0] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %1 = tensor.extract_slice %x[1, 1] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %2 = tensor.extract_slice %x[1, 2] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %3 = tensor.extract_slice %x[1, 3] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %4 = tensor.extract_slice %x[1, 4] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %5 = tensor.extract_slice %x[1, 5] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %6 = tensor.extract_slice %x[1, 6] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %7 = tensor.extract_slice %x[1, 7] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %8 = tensor.extract_slice %x[1, 8] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %9 = tensor.extract_slice %x[1, 9] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %10 = tensor.extract_slice %x[1, 10] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %11 = tensor.extract_slice %x[1, 11] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %12 = tensor.extract_slice %x[1, 12] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %13 = tensor.extract_slice %x[1, 13] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %14 = tensor.extract_slice %x[1, 14] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %15 = tensor.extract_slice %x[1, 15] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %16 = tensor.extract_slice %x[1, 16] [2, 1] [1, 1] : tensor<3x20xf32> to tensor<2x1xf32>
  %pair = tensor.extract_slice %x[1, 3] [2, 2] [1, 1] : tensor<3x20xf32> to tensor<2x2xf32>
  return
}
