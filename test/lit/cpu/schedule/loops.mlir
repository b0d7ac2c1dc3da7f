// RUN: stickle-opt %s --split-input-file --normalize --select-microkernels --clean-up --decompose \
// RUN:   --outline-kernels | FileCheck %s

// Sequential code is one work item, and reaches its buffers through pointers.
// CHECK-LABEL: @main
// CHECK: nn.launch @{{.*}} items %c1
// CHECK: func.func private
// CHECK-NOT: memref
// CHECK: llvm.load
// CHECK: llvm.store
// CHECK-NOT: memref
func.func @main(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %r = nn.loops ins(%x : tensor<8xf32>) outs(%y : tensor<8xf32>) {
  ^bb0(%from: memref<8xf32>, %to: memref<8xf32>):
    %three = arith.constant 3 : index
    %element = memref.load %from[%three] : memref<8xf32>
    memref.store %element, %to[%three] : memref<8xf32>
  } -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----

// Marked loops become work items and vectors.
// CHECK-LABEL: @main
// CHECK: nn.launch @{{.*}} items %c100
// CHECK: func.func private @{{.*}}, %[[BEGIN:[a-z0-9]+]]: index, %[[END:[a-z0-9]+]]: index,
// CHECK: scf.for %{{.*}} = %[[BEGIN]] to %[[END]]
// CHECK: llvm.load {{.*}} -> vector<
func.func @main(%x: tensor<64xf32>, %y: tensor<100x64xf32>) -> tensor<100x64xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = arith.constant 100 : index
  %columns = arith.constant 64 : index
  %r = nn.loops ins(%x : tensor<64xf32>) outs(%y : tensor<100x64xf32>) {
  ^bb0(%from: memref<64xf32>, %to: memref<100x64xf32>):
    scf.for %i = %c0 to %rows step %c1 {
      scf.for %j = %c0 to %columns step %c1 {
        %element = memref.load %from[%j] : memref<64xf32>
        memref.store %element, %to[%i, %j] : memref<100x64xf32>
      } {nn.lanes}
    } {nn.threads}
  } -> tensor<100x64xf32>
  return %r : tensor<100x64xf32>
}

// -----

// Items that only pick out their own updates go through them together.
// CHECK-LABEL: @main
// CHECK: nn.launch @{{.*}} items %c4
// CHECK: func.func private @{{.*}}, %[[BEGIN:[a-z0-9]+]]: index, %[[END:[a-z0-9]+]]: index,
// CHECK: arith.cmpi sge, %[[OWNER:.*]], %[[BEGIN]]
// CHECK-NOT: arith.cmpi eq
// CHECK: scf.if
func.func @main(%places: tensor<64xi64>, %y: tensor<4xi64>) -> tensor<4xi64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %owners = arith.constant 4 : index
  %count = arith.constant 64 : index
  %r = nn.loops ins(%places : tensor<64xi64>) outs(%y : tensor<4xi64>) {
  ^bb0(%from: memref<64xi64>, %to: memref<4xi64>):
    scf.for %item = %c0 to %owners step %c1 {
      scf.for %i = %c0 to %count step %c1 {
        %number = memref.load %from[%i] : memref<64xi64>
        %place = arith.index_cast %number : i64 to index
        %is_own = arith.cmpi eq, %place, %item : index
        scf.if %is_own {
          memref.store %number, %to[%place] : memref<4xi64>
        }
      }
    } {nn.threads}
  } -> tensor<4xi64>
  return %r : tensor<4xi64>
}
