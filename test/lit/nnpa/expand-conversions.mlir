// RUN: stickle-opt %s -expand-conversions='target=z16' \
// RUN:   | FileCheck %s --check-prefixes=CHECK,Z16 --implicit-check-not=zlow.
// RUN: stickle-opt %s -expand-conversions='target=z15' \
// RUN:   | FileCheck %s --check-prefixes=CHECK,Z15 --implicit-check-not=zlow. --implicit-check-not=llvm.s390

// Values that saturate are counted, and then clamped.
// CHECK-LABEL: func @main
// CHECK: nn.call "stickleZdnnFindCounter"
// CHECK: scf.if
// CHECK: llvm.atomicrmw add
// CHECK: arith.constant {{8.57315}}
func.func @main(%x: f32) -> i16 {
  %code = zlow.encode %x {saturating, counted} : f32 to i16
  return %code : i16
}

// One instruction converts eight numbers.
// CHECK-LABEL: func private @encode
// CHECK-NOT: llvm.atomicrmw
// Z16-COUNT-2: "llvm.s390.vcrnfs"
// Z16-NOT: "llvm.s390.vcrnfs"
// Z15: arith.trunci {{.*}} to vector<16xi16>
func.func private @encode(%x: vector<16xf32>) -> vector<16xi16> {
  %codes = zlow.encode %x : vector<16xf32> to vector<16xi16>
  return %codes : vector<16xi16>
}

// CHECK-LABEL: func private @decode
// Z16: "llvm.s390.vclfnhs"
// Z16: "llvm.s390.vclfnls"
// Z15: arith.bitcast {{.*}} to vector<8xf32>
func.func private @decode(%codes: vector<8xi16>) -> vector<8xf32> {
  %x = zlow.decode %codes : vector<8xi16> to vector<8xf32>
  return %x : vector<8xf32>
}
