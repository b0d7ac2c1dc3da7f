// RUN: stickle-opt %s -split-input-file -verify-diagnostics

!sticks = memref<2048xf16>
!floats = memref<8x9xf32>
func.func @main(%floats: !floats, %sticks: !sticks) {
  // expected-error @below {{has no layout that fits its number of sizes}}
  "zlow.stick"(%floats, %sticks) {layout = "3DS"} : (!floats, !sticks) -> ()
  return
}

// -----

!mapped = memref<8x9xf16, affine_map<(i, j) -> (0, j floordiv 64, 0, i floordiv 32, i mod 32, j mod 64)>>
!sticks = memref<2048xf16>
func.func @main(%mapped: !mapped, %sticks: !sticks) {
  // expected-error @below {{has no layout that fits its number of sizes}}
  "zlow.stick"(%mapped, %sticks) {layout = "2D"} : (!mapped, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!floats = memref<8x9xf32>
func.func @main(%sticks: !sticks, %floats: !floats) {
  // expected-error @below {{cannot take the gates of a recurrent layer}}
  "zlow.unstick"(%sticks, %floats) {layout = "FICO"} : (!sticks, !floats) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!floats = memref<8x9xf32>
func.func @main(%floats: !floats, %x1: memref<8x7xf32>, %sticks: !sticks) {
  // expected-error @below {{needs gates of one shape, of rank 2 or 3}}
  "zlow.stickForLSTM"(%floats, %floats, %floats, %x1, %sticks)
      : (!floats, !floats, !floats, memref<8x7xf32>, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!scalar = memref<f32>
func.func @main(%scalar: !scalar, %sticks: !sticks) {
  // expected-error @below {{needs gates of one shape, of rank 2 or 3}}
  "zlow.stickForGRU"(%scalar, %scalar, %scalar, %sticks)
      : (!scalar, !scalar, !scalar, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!floats = memref<8x9xf32>
!scalar = memref<f32>
func.func @main(%floats: !floats, %scalar: !scalar, %sticks: !sticks) {
  // expected-error @below {{cannot hold int8 in}}
  "zlow.quantizedStick"(%floats, %scalar, %scalar, %sticks) {layout = "2D", q_type = "int8"}
      : (!floats, !scalar, !scalar, !sticks) -> ()
  return
}

// -----

func.func @main(%f64: f64) {
  // expected-error @below {{must be 32-bit float}}
  %y = "zlow.f32_to_dlf16"(%f64) : (f64) -> f16
  return
}

// -----

func.func @main(%i16: i16) {
  // expected-error @below {{must be 16-bit float}}
  %y = "zlow.dlf16_to_f32"(%i16) : (i16) -> f32
  return
}

// -----

func.func @main(%x: vector<8xf32>) {
  // expected-error @below {{of length 4}}
  %y = "zlow.vec_f32_to_dlf16"(%x, %x) : (vector<8xf32>, vector<8xf32>) -> vector<8xf16>
  return
}

// -----

func.func @main(%x: vector<4xf16>) {
  // expected-error @below {{of length 8}}
  %y:2 = "zlow.vec_dlf16_to_f32"(%x) : (vector<4xf16>) -> (vector<4xf32>, vector<4xf32>)
  return
}

// -----

!sticks = memref<2048xf16>
!bytes = memref<4096xi8>
func.func @main(%sticks: !sticks) {
  // expected-error @below {{have same type}}
  %y = "zlow.dummy"(%sticks) : (!sticks) -> !bytes
  return
}

// -----

func.func @main(%x: vector<4xf32>) {
  // expected-error @below {{must have the same shape}}
  %y = "zlow.encode"(%x) : (vector<4xf32>) -> vector<8xi16>
  return
}

// -----

func.func @main(%i16: i16) {
  // expected-error @below {{at least one operand must be non-scalar}}
  %y = "zlow.decode"(%i16) : (i16) -> vector<8xf32>
  return
}

// -----

!sticks = memref<2048xf16>
!three = memref<3xi64>
func.func @main(%sticks: !sticks, %three: !three) {
  // expected-error @below {{has no layout that fits its number of sizes}}
  "zlow.add"(%sticks, %sticks, %three, %sticks) {layout = "2D"}
      : (!sticks, !sticks, !three, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
func.func @main(%sticks: !sticks, %x1: memref<?xi64>) {
  // expected-error @below {{has no layout that fits its number of sizes}}
  "zlow.relu"(%sticks, %x1, %sticks) {layout = "2D"} : (!sticks, memref<?xi64>, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!two = memref<2xi64>
func.func @main(%sticks: !sticks, %two: !two) {
  // expected-error @below {{needs an epsilon that DLFLOAT16 can hold}}
  "zlow.invsqrt"(%sticks, %two, %sticks) {layout = "2D", epsilon = 0x7FC00000 : f32}
      : (!sticks, !two, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!two = memref<2xi64>
func.func @main(%sticks: !sticks, %two: !two) {
  // expected-error @below {{needs a shape of 4 sizes}}
  "zlow.batchnorm"(%sticks, %sticks, %sticks, %two, %sticks)
      : (!sticks, !sticks, !sticks, !two, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!bytes = memref<4096xi8>
!two = memref<2xi64>
func.func @main(%sticks: !sticks, %bytes: !bytes, %two: !two) {
  // expected-error @below {{needs a shape of 3 sizes}}
  "zlow.softmax"(%sticks, %bytes, %two, %sticks) : (!sticks, !bytes, !two, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!bytes = memref<4096xi8>
!two = memref<2xi64>
func.func @main(%sticks: !sticks, %bytes: !bytes, %two: !two) {
  // expected-error @below {{cannot take the gates of a recurrent layer}}
  "zlow.reducemax"(%sticks, %bytes, %two, %sticks) {layout = "ZRH"}
      : (!sticks, !bytes, !two, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!six = memref<6xi64>
func.func @main(%sticks: !sticks, %six: !six) {
  // expected-error @below {{needs a shape of 4 sizes}}
  "zlow.meanreduce2d"(%sticks, %six, %sticks) : (!sticks, !six, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!bytes = memref<4096xi8>
!scalar = memref<f32>
!three = memref<3xi64>
func.func @main(%bytes: !bytes, %scalar: !scalar, %none: none, %three: !three, %sticks: !sticks) {
  // expected-error @below {{needs Y, and only Y, to have the type WEIGHTS}}
  "zlow.quantizedMatmul"(%bytes, %scalar, %scalar, %bytes, %scalar, %scalar, %bytes, %scalar, %scalar, %none, %three, %sticks, %scalar, %scalar) {x_q_type = "INT8", y_q_type = "INT8", bias_q_type = "INT8", out_q_type = "DLFLOAT16"}
      : (!bytes, !scalar, !scalar, !bytes, !scalar, !scalar, !bytes, !scalar, !scalar, none, !three, !sticks, !scalar, !scalar) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!bytes = memref<4096xi8>
!scalar = memref<f32>
!three = memref<3xi64>
func.func @main(%bytes: !bytes, %scalar: !scalar, %none: none, %three: !three, %sticks: !sticks) {
  // expected-error @below {{cannot hold DLFLOAT16 in}}
  "zlow.quantizedMatmul"(%bytes, %scalar, %scalar, %bytes, %scalar, %scalar, %bytes, %scalar, %scalar, %none, %three, %sticks, %scalar, %scalar) {x_q_type = "DLFLOAT16", y_q_type = "WEIGHTS", bias_q_type = "INT8", out_q_type = "DLFLOAT16"}
      : (!bytes, !scalar, !scalar, !bytes, !scalar, !scalar, !bytes, !scalar, !scalar, none, !three, !sticks, !scalar, !scalar) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!bytes = memref<4096xi8>
!scalar = memref<f32>
!three = memref<3xi64>
func.func @main(%bytes: !bytes, %scalar: !scalar, %none: none, %three: !three, %sticks: !sticks) {
  // expected-error @below {{cannot hold INT8 in}}
  "zlow.quantizedMatmul"(%bytes, %scalar, %scalar, %bytes, %scalar, %scalar, %bytes, %scalar, %scalar, %none, %three, %sticks, %scalar, %scalar) {x_q_type = "INT8", y_q_type = "WEIGHTS", bias_q_type = "INT8", out_q_type = "INT8"}
      : (!bytes, !scalar, !scalar, !bytes, !scalar, !scalar, !bytes, !scalar, !scalar, none, !three, !sticks, !scalar, !scalar) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!six = memref<6xi64>
func.func @main(%sticks: !sticks, %six: !six) {
  // expected-error @below {{needs a shape of 7 sizes}}
  "zlow.conv2d"(%sticks, %sticks, %sticks, %six, %sticks) {kernel_shape = [3, 3], strides = [1, 1], padding_type = "VALID_PADDING"}
      : (!sticks, !sticks, !sticks, !six, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!two = memref<2xi64>
func.func @main(%sticks: !sticks, %two: !two) {
  // expected-error @below {{needs a shape of 6 sizes}}
  "zlow.maxpool2d"(%sticks, %two, %sticks) {kernel_shape = [3, 3], strides = [1, 1], padding_type = "VALID_PADDING"}
      : (!sticks, !two, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!six = memref<6xi64>
func.func @main(%sticks: !sticks, %six: !six) {
  // expected-error @below {{takes a kernel_shape up to 1024}}
  "zlow.avgpool2d"(%sticks, %six, %sticks) {kernel_shape = [1025, 1025], strides = [0, 0], padding_type = "VALID_PADDING"}
      : (!sticks, !six, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!bytes = memref<4096xi8>
!six = memref<6xi64>
func.func @main(%sticks: !sticks, %bytes: !bytes, %six: !six) {
  // expected-error @below {{needs a shape of 5 sizes}}
  "zlow.lstm"(%sticks, %sticks, %sticks, %sticks, %sticks, %sticks, %sticks, %bytes, %six, %sticks, %sticks)
      : (!sticks, !sticks, !sticks, !sticks, !sticks, !sticks, !sticks, !bytes, !six, !sticks, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
!bytes = memref<4096xi8>
!six = memref<6xi64>
func.func @main(%sticks: !sticks, %bytes: !bytes, %six: !six) {
  // expected-error @below {{forward or reverse or bidirectional}}
  "zlow.gru"(%sticks, %sticks, %sticks, %sticks, %sticks, %sticks, %bytes, %six, %sticks) {direction = "up"}
      : (!sticks, !sticks, !sticks, !sticks, !sticks, !sticks, !bytes, !six, !sticks) -> ()
  return
}

// -----

!sticks = memref<2048xf16>
func.func @main(%x: tensor<9xf32>, %out: tensor<2048xi16>, %outside: !sticks) {
  // expected-error @below {{needs one ZLow op, and an argument per operand}}
  %y = zlow.buffers ins(%x : tensor<9xf32>) outs(%out : tensor<2048xi16>) {
  ^bb0(%a: memref<9xf32>, %b: !sticks):
    %c = arith.constant 0 : index
  } -> tensor<2048xi16>
  return
}

// -----

!sticks = memref<2048xf16>
func.func @main(%x: tensor<9xf32>, %out: tensor<2048xi16>, %outside: !sticks) {
  // expected-error @below {{needs argument 1 to be a}}
  %y = zlow.buffers ins(%x : tensor<9xf32>) outs(%out : tensor<2048xi16>) {
  ^bb0(%a: memref<9xf32>, %b: !sticks):
    "zlow.stick"(%a, %outside) : (memref<9xf32>, !sticks) -> ()
  } -> tensor<2048xi16>
  return
}

// -----

!sticks = memref<2048xf16>
func.func @main(%x: tensor<9xf32>, %out: tensor<2048xi16>, %outside: !sticks) {
  // expected-error @below {{needs argument 1 to be a 'memref<2048xf16>' that its op takes once}}
  %y = zlow.buffers ins(%x : tensor<9xf32>) outs(%out : tensor<2048xi16>) {
  ^bb0(%a: memref<9xf32>, %b: memref<4096xf16>):
    "zlow.stick"(%a, %b) : (memref<9xf32>, memref<4096xf16>) -> ()
  } -> tensor<2048xi16>
  return
}

// -----

!sticks = memref<2048xf16>
func.func @main(%x: tensor<9xf32>, %out: tensor<2048xi16>, %outside: !sticks) {
  // expected-error @below {{needs `outs` to be the buffers that its op writes}}
  %y = zlow.buffers ins(%out : tensor<2048xi16>) outs(%x : tensor<9xf32>) {
  ^bb0(%b: !sticks, %a: memref<9xf32>):
    "zlow.stick"(%a, %b) : (memref<9xf32>, !sticks) -> ()
  } -> tensor<9xf32>
  return
}

// -----

!sticks = memref<2048xf16>
!floats = memref<8x9xf32>
func.func @main(%x: tensor<9xf32>, %out: tensor<2048xi16>, %outside: !floats) {
  // expected-error @below {{needs an operand for each buffer that its op takes}}
  %y = zlow.buffers ins(%x : tensor<9xf32>) outs(%out : tensor<2048xi16>) {
  ^bb0(%a: memref<9xf32>, %b: !sticks):
    "zlow.stickForGRU"(%outside, %outside, %outside, %b) : (!floats, !floats, !floats, !sticks) -> ()
  } -> tensor<2048xi16>
  return
}
