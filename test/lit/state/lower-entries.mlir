// RUN: stickle-opt %s --lower-entries | FileCheck %s

// CHECK-LABEL: @grows
// CHECK: %[[LONGER:.*]] = tensor.insert_slice %arg0
// CHECK: nn.call "stickleWriteEntries" {{.*}} outs(%[[LONGER]]
func.func @grows(%past: tensor<2x4x8xf32>, %new: tensor<2x1x8xf32>, %starts: tensor<2xi64>,
                 %ends: tensor<2xi64>) -> tensor<2x5x8xf32> {
  %length = arith.constant 5 : index
  %r = state.write_entries %new into %past axis 1 length %length starts %starts ends %ends
      : (tensor<2x4x8xf32>, tensor<2x1x8xf32>, index, tensor<2xi64>, tensor<2xi64>) -> tensor<2x5x8xf32>
  return %r : tensor<2x5x8xf32>
}

// The memory plan copies this one, and only if it is needed again.
// CHECK-LABEL: @keeps_its_length
// CHECK-NOT: tensor.insert_slice
// CHECK: nn.call "stickleWriteEntries" {{.*}} outs(%arg0
func.func @keeps_its_length(%past: tensor<2x4x8xf32>, %new: tensor<2x1x8xf32>,
                            %starts: tensor<2xi64>) -> tensor<2x4x8xf32> {
  %length = arith.constant 4 : index
  %r = state.write_entries %new into %past axis 1 length %length starts %starts
      : (tensor<2x4x8xf32>, tensor<2x1x8xf32>, index, tensor<2xi64>) -> tensor<2x4x8xf32>
  return %r : tensor<2x4x8xf32>
}
