// RUN: stickle-opt %s -split-input-file -verify-diagnostics

!any = tensor<*xf16>
!floats = tensor<8x9xf32>
func.func @main(%floats: !floats) {
  // expected-error @below {{cannot divide 9 columns among 4 gates}}
  %y = "zhigh.Stick"(%floats) {layout = "FICO"} : (!floats) -> !any
  return
}

// -----

!any = tensor<*xf16>
func.func @main(%x: tensor<1x1x1x1x1xf32>) {
  // expected-error @below {{cannot give a tensor of rank 5 any layout}}
  %y = "zhigh.Stick"(%x) : (tensor<1x1x1x1x1xf32>) -> !any
  return
}

// -----

!floats = tensor<8x9xf32>
!rows = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2DS"}>>
func.func @main(%floats: !floats) {
  // expected-error @below {{dataLayout = "2D"}}
  %y = "zhigh.Stick"(%floats) {layout = "2D"} : (!floats) -> !rows
  return
}

// -----

!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%none: none) {
  // expected-error @below {{gives none exactly when its first operand is none}}
  %y = "zhigh.Stick"(%none) : (none) -> !matrix
  return
}

// -----

!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%matrix: !matrix) {
  // expected-error @below {{needs dimension 1 of the result to be 9, but it is 7}}
  %y = "zhigh.Unstick"(%matrix) : (!matrix) -> tensor<8x7xf32>
  return
}

// -----

!any = tensor<*xf16>
func.func @main(%x: tensor<8x9xi16>) {
  // expected-error @below {{cannot give a tensor of rank 2 the layout 3DS}}
  %y = "zhigh.Pack"(%x) {layout = "3DS"} : (tensor<8x9xi16>) -> !any
  return
}

// -----

!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%matrix: !matrix) {
  // expected-error @below {{gives 'tensor<8x9xi16>', not 'tensor<72xi16>'}}
  %y = "zhigh.Unpack"(%matrix) : (!matrix) -> tensor<72xi16>
  return
}

// -----

!floats = tensor<8x9xf32>
func.func @main(%floats: !floats) {
  // expected-error @below {{needs dimension 0 of the result to be 8, but it is 9}}
  %y = "zhigh.F32ToDLF16"(%floats) : (!floats) -> tensor<9x9xf16>
  return
}

// -----

!floats = tensor<8x9xf32>
!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%matrix: !matrix) {
  // expected-error @below {{must be a plain tensor}}
  %y = "zhigh.DLF16ToF32"(%matrix) : (!matrix) -> !floats
  return
}

// -----

!any = tensor<*xf16>
!floats = tensor<8x9xf32>
!steps = tensor<4x1x3x5xf32>
func.func @main(%floats: !floats, %steps: !steps) {
  // expected-error @below {{needs gates that are all of rank 2 or all of rank 3}}
  %y = "zhigh.StickForLSTM"(%floats, %floats, %floats, %steps)
      : (!floats, !floats, !floats, !steps) -> !any
  return
}

// -----

!any = tensor<*xf16>
!floats = tensor<8x9xf32>
func.func @main(%floats: !floats, %x1: tensor<8x7xf32>) {
  // expected-error @below {{needs dimension 1 of a gate to be 9, but it is 7}}
  %y = "zhigh.StickForGRU"(%floats, %floats, %x1) : (!floats, !floats, tensor<8x7xf32>) -> !any
  return
}

// -----

!floats = tensor<8x9xf32>
!scalar = tensor<f32>
func.func @main(%floats: !floats, %scalar: !scalar, %none: none) {
  // expected-error @below {{needs both InRecScale and InOffset, or neither}}
  %y:3 = "zhigh.QuantizedStick"(%floats, %scalar, %none) {layout = "2D", quantized_type = "int8"}
      : (!floats, !scalar, none) -> (tensor<*xi8>, !scalar, !scalar)
  return
}

// -----

!scalar = tensor<f32>
!steps = tensor<4x1x3x5xf32>
func.func @main(%steps: !steps, %none: none) {
  // expected-error @below {{cannot give a tensor of rank 4 the layout 3DS}}
  %y:3 = "zhigh.QuantizedStick"(%steps, %none, %none) {layout = "3DS", quantized_type = "int8"}
      : (!steps, none, none) -> (tensor<*xi8>, !scalar, !scalar)
  return
}

// -----

!any = tensor<*xf16>
func.func @main() {
  // expected-error @below {{needs a static shape}}
  %y = "zhigh.StickifiedConstant"() : () -> !any
  return
}

// -----

!row = tensor<8xf16, #zhigh.layout<{dataLayout = "1D"}>>
func.func @main() {
  // expected-error @below {{needs a dense value of i8 bytes}}
  %y = "zhigh.StickifiedConstant"() {value = 1.0} : () -> !row
  return
}

// -----

!ragged = tensor<1x9xf16, #zhigh.layout<{dataLayout = "FICO"}>>
func.func @main() {
  // expected-error @below {{cannot divide 9 columns among 4 gates}}
  %y = "zhigh.StickifiedConstant"() : () -> !ragged
  return
}

// -----

!any = tensor<*xf16>
func.func @main(%x: tensor<?xi64>) {
  // expected-error @below {{needs a list of sizes whose length is known}}
  %y = "zhigh.StickifiedConstantOfShape"(%x) {value = 1.0 : f32, layout = "2D"}
      : (tensor<?xi64>) -> !any
  return
}

// -----

!floats = tensor<8x9xf32>
!steps = tensor<4x1x3x5xf32>
func.func @main(%steps: !steps, %none: none, %floats: !floats) {
  // expected-error @below {{needs initial_h of rank 3}}
  %y = "zhigh.FixGRUY"(%steps, %none, %floats) : (!steps, none, !floats) -> !steps
  return
}

// -----

!steps = tensor<4x1x3x5xf32>
func.func @main(%steps: !steps, %x1: tensor<2xi32>) {
  // expected-error @below {{needs dimension 0 of sequence_lens to be 3, but it is 2}}
  %y = "zhigh.FixGRUYh"(%steps, %x1) : (!steps, tensor<2xi32>) -> tensor<*xf32>
  return
}

// -----

!any = tensor<*xf16>
!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
!rows = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2DS"}>>
func.func @main(%matrix: !matrix, %rows: !rows) {
  // expected-error @below {{needs operands of one layout and rank}}
  %y = "zhigh.Add"(%matrix, %rows) : (!matrix, !rows) -> !any
  return
}

// -----

!any = tensor<*xf16>
!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
!square = tensor<9x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%matrix: !matrix, %square: !square) {
  // expected-error @below {{needs dimension 0 of Y to be 8, but it is 9}}
  %y = "zhigh.Div"(%matrix, %square) : (!matrix, !square) -> !any
  return
}

// -----

!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
!square = tensor<9x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%matrix: !matrix) {
  // expected-error @below {{needs dimension 0 of the result to be 8, but it is 9}}
  %y = "zhigh.Relu"(%matrix) : (!matrix) -> !square
  return
}

// -----

!any = tensor<*xf16>
!weights = tensor<9x9xi8, #zhigh.layout<{dataLayout = "2D", quantizedType = "WEIGHTS"}>>
func.func @main(%weights: !weights) {
  // expected-error @below {{must be a stickified tensor of 16-bit float}}
  %y = "zhigh.Tanh"(%weights) : (!weights) -> !any
  return
}

// -----

!any = tensor<*xf16>
!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%matrix: !matrix) {
  // expected-error @below {{needs an epsilon that DLFLOAT16 can hold}}
  %y = "zhigh.InvSqrt"(%matrix) {epsilon = 1.0e10 : f32} : (!matrix) -> !any
  return
}

// -----

!any = tensor<*xf16>
!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%matrix: !matrix) {
  // expected-error @below {{none or tanh}}
  %y = "zhigh.Gelu"(%matrix) {approximate = "erf"} : (!matrix) -> !any
  return
}

// -----

!any = tensor<*xf16>
!row = tensor<8xf16, #zhigh.layout<{dataLayout = "1D"}>>
!image = tensor<1x70x70x3xf16, #zhigh.layout<{dataLayout = "NHWC"}>>
func.func @main(%image: !image, %row: !row) {
  // expected-error @below {{needs dimension 0 of a to be 3, but it is 8}}
  %y = "zhigh.BatchNorm"(%image, %row, %row) : (!image, !row, !row) -> !any
  return
}

// -----

!any = tensor<*xf16>
!row = tensor<8xf16, #zhigh.layout<{dataLayout = "1D"}>>
!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%matrix: !matrix, %row: !row) {
  // expected-error @below {{needs dimension 0 of a to be 9, but it is 8}}
  %y = "zhigh.ScaleShift"(%matrix, %row, %row) : (!matrix, !row, !row) -> !any
  return
}

// -----

!any = tensor<*xf16>
!planes = tensor<1x3x8x8xf16, #zhigh.layout<{dataLayout = "NCHW"}>>
func.func @main(%planes: !planes) {
  // expected-error @below {{cannot reduce NCHW}}
  %y = "zhigh.ReduceMax"(%planes) : (!planes) -> !any
  return
}

// -----

!image = tensor<1x70x70x3xf16, #zhigh.layout<{dataLayout = "NHWC"}>>
func.func @main(%image: !image) {
  // expected-error @below {{needs dimension 1 of the result to be 1, but it is 70}}
  %y = "zhigh.MeanReduce2d"(%image) : (!image) -> !image
  return
}

// -----

!any = tensor<*xf16>
!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
!square = tensor<9x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
!rows = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2DS"}>>
func.func @main(%matrix: !matrix, %square: !square, %rows: !rows) {
  // expected-error @below {{needs B in 1D with Y in 2D}}
  %y = "zhigh.MatMul"(%matrix, %square, %rows) : (!matrix, !square, !rows) -> !any
  return
}

// -----

!any = tensor<*xf16>
!scalar = tensor<f32>
!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
!square = tensor<9x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%matrix: !matrix, %scalar: !scalar, %square: !square, %none: none) {
  // expected-error @below {{needs Y to have the quantized type WEIGHTS}}
  %y:3 = "zhigh.QuantizedMatMul"(%matrix, %scalar, %scalar, %square, %scalar, %scalar, %none, %none, %none, %none, %none)
      : (!matrix, !scalar, !scalar, !square, !scalar, !scalar, none, none, none, none, none) -> (!any, !scalar, !scalar)
  return
}

// -----

!any = tensor<*xf16>
!scalar = tensor<f32>
!row = tensor<8xf16, #zhigh.layout<{dataLayout = "1D"}>>
!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
!weights = tensor<9x9xi8, #zhigh.layout<{dataLayout = "2D", quantizedType = "WEIGHTS"}>>
func.func @main(%matrix: !matrix, %scalar: !scalar, %weights: !weights, %row: !row, %none: none) {
  // expected-error @below {{needs B in DLFLOAT16 with PreComputedBias, and in INT8 without}}
  %y:3 = "zhigh.QuantizedMatMul"(%matrix, %scalar, %scalar, %weights, %scalar, %scalar, %row, %none, %none, %none, %none)
      : (!matrix, !scalar, !scalar, !weights, !scalar, !scalar, !row, none, none, none, none) -> (!any, !scalar, !scalar)
  return
}

// -----

!any = tensor<*xf16>
!image = tensor<1x70x70x3xf16, #zhigh.layout<{dataLayout = "NHWC"}>>
!kernel = tensor<3x3x4x8xf16, #zhigh.layout<{dataLayout = "HWCK"}>>
func.func @main(%image: !image, %kernel: !kernel, %none: none) {
  // expected-error @below {{needs dimension 2 of input_kernel to be 3, but it is 4}}
  %y = "zhigh.Conv2D"(%image, %kernel, %none) {kernel_shape = [3, 3], strides = [1, 1], padding_type = "VALID_PADDING"}
      : (!image, !kernel, none) -> !any
  return
}

// -----

!any = tensor<*xf16>
!image = tensor<1x70x70x3xf16, #zhigh.layout<{dataLayout = "NHWC"}>>
!kernel = tensor<3x3x4x8xf16, #zhigh.layout<{dataLayout = "HWCK"}>>
func.func @main(%image: !image, %kernel: !kernel, %none: none) {
  // expected-error @below {{takes a kernel_shape up to 64 and strides up to 13}}
  %y = "zhigh.Conv2D"(%image, %kernel, %none) {kernel_shape = [3, 3], strides = [14, 1], padding_type = "VALID_PADDING"}
      : (!image, !kernel, none) -> !any
  return
}

// -----

!any = tensor<*xf16>
!image = tensor<1x70x70x3xf16, #zhigh.layout<{dataLayout = "NHWC"}>>
!kernel = tensor<3x3x4x8xf16, #zhigh.layout<{dataLayout = "HWCK"}>>
func.func @main(%image: !image, %kernel: !kernel, %none: none) {
  // expected-error @below {{needs a block of whole sticks}}
  %y = "zhigh.Conv2D"(%image, %kernel, %none) {kernel_shape = [3, 3], strides = [1, 1], block = [4, 64]}
      : (!image, !kernel, none) -> !any
  return
}

// -----

!any = tensor<*xf16>
!image = tensor<1x70x70x3xf16, #zhigh.layout<{dataLayout = "NHWC"}>>
func.func @main(%image: !image) {
  // expected-error @below {{takes a kernel_shape up to 64 and strides up to 30}}
  %y = "zhigh.MaxPool2D"(%image) {kernel_shape = [65, 65], strides = [1, 1], padding_type = "VALID_PADDING"}
      : (!image) -> !any
  return
}

// -----

!any = tensor<*xf16>
!image = tensor<1x70x70x3xf16, #zhigh.layout<{dataLayout = "NHWC"}>>
func.func @main(%image: !image) {
  // expected-error @below {{needs a positive kernel_shape}}
  %y = "zhigh.MaxPool2D"(%image) {kernel_shape = [0, 0], strides = [1, 1], padding_type = "VALID_PADDING"}
      : (!image) -> !any
  return
}

// -----

!any = tensor<*xf16>
!image = tensor<1x70x70x3xf16, #zhigh.layout<{dataLayout = "NHWC"}>>
func.func @main(%image: !image) {
  // expected-error @below {{needs strides that are both positive or both zero}}
  %y = "zhigh.AvgPool2D"(%image) {kernel_shape = [2, 2], strides = [0, 1], padding_type = "VALID_PADDING"}
      : (!image) -> !any
  return
}

// -----

!any = tensor<*xf16>
!image = tensor<1x70x70x3xf16, #zhigh.layout<{dataLayout = "NHWC"}>>
func.func @main(%image: !image) {
  // expected-error @below {{needs VALID_PADDING with strides of zero}}
  %y = "zhigh.AvgPool2D"(%image) {kernel_shape = [70, 70], strides = [0, 0], padding_type = "SAME_PADDING"}
      : (!image) -> !any
  return
}

// -----

!any = tensor<*xf16>
!stack = tensor<2x8x9xf16, #zhigh.layout<{dataLayout = "3DS"}>>
!lstm = tensor<1x9x24xf16, #zhigh.layout<{dataLayout = "FICO"}>>
func.func @main(%stack: !stack, %none: none, %lstm: !lstm) {
  // expected-error @below {{needs dimension 1 of hidden_weights to be 6, but it is 9}}
  %y:2 = "zhigh.LSTM"(%stack, %none, %none, %lstm, %none, %lstm, %none) {hidden_size = 6 : si64}
      : (!stack, none, none, !lstm, none, !lstm, none) -> (!any, !any)
  return
}

// -----

!any = tensor<*xf16>
!stack = tensor<2x8x9xf16, #zhigh.layout<{dataLayout = "3DS"}>>
!lstm = tensor<1x9x24xf16, #zhigh.layout<{dataLayout = "FICO"}>>
func.func @main(%stack: !stack, %none: none, %lstm: !lstm) {
  // expected-error @below {{needs a positive hidden_size}}
  %y:2 = "zhigh.LSTM"(%stack, %none, %none, %lstm, %none, %lstm, %none) {hidden_size = 0 : si64}
      : (!stack, none, none, !lstm, none, !lstm, none) -> (!any, !any)
  return
}

// -----

!any = tensor<*xf16>
!stack = tensor<2x8x9xf16, #zhigh.layout<{dataLayout = "3DS"}>>
!gru = tensor<1x18xf16, #zhigh.layout<{dataLayout = "ZRH"}>>
func.func @main(%stack: !stack, %none: none, %gru: !gru) {
  // expected-error @below {{needs weights of rank 3 and biases of rank 2}}
  %y = "zhigh.GRU"(%stack, %none, %gru, %none, %gru, %none) {hidden_size = 6 : si64}
      : (!stack, none, !gru, none, !gru, none) -> !any
  return
}

// -----

!any = tensor<*xf16>
!matrix = tensor<8x9xf16, #zhigh.layout<{dataLayout = "2D"}>>
func.func @main(%matrix: !matrix) {
  // An attribute that the op does not define is not read, whatever it holds.
  %y = "zhigh.Relu"(%matrix) {block = 1, kernel_shape = [1]} : (!matrix) -> !any
  return
}
