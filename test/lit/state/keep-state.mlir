// RUN: stickle-opt %s --keep-state='state=past*=present*' | FileCheck %s

// The fed input comes first, and only the state that is replaced keeps its result.
// CHECK-LABEL: @main(
// CHECK-SAME: %[[X:[a-z0-9]+]]: tensor<2x1xf32> {nn.port
// CHECK-SAME: tensor<2x?xf32> {nn.state = {output = "present_k", {{.*}} start_shape = [2, 0]}}
// CHECK-SAME: {nn.state = {output = "present_h", {{.*}} result = 1
// CHECK: nn.call "stickleWriteState" ins({{.*}}%[[X]]
// CHECK: %[[BUFFER:.*]] = state.buffer 0 : tensor<2x?xf32>
// CHECK: %[[KEYS:.*]] = tensor.extract_slice %[[BUFFER]]
// CHECK-NOT: tensor.concat
// CHECK: return %[[KEYS]], %[[X]]
func.func @main(
    %k: tensor<2x?xf32> {nn.port = {name = "past_k", type = "float32", shape = [2, "p"]}},
    %h: tensor<2x1xf32> {nn.port = {name = "past_h", type = "float32", shape = [2, 1]}},
    %x: tensor<2x1xf32> {nn.port = {name = "x", type = "float32", shape = [2, 1]}})
    -> (tensor<2x?xf32> {nn.port = {name = "present_k", type = "float32", shape = [2, "t"]}},
        tensor<2x1xf32> {nn.port = {name = "present_h", type = "float32", shape = [2, 1]}},
        tensor<2x?xf32> {nn.port = {name = "y", type = "float32", shape = [2, "t"]}}) {
  %all = tensor.concat dim(1) %k, %x : (tensor<2x?xf32>, tensor<2x1xf32>) -> tensor<2x?xf32>
  return %all, %x, %all : tensor<2x?xf32>, tensor<2x1xf32>, tensor<2x?xf32>
}
