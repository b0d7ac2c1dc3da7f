include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "dialect/zhigh/Attributes.td"

def ZLow_Dialect : Dialect {
  let name = "zlow";
  let cppNamespace = "::stickle::zlow";
  let summary = "The accelerator's operations on buffers, one per zDNN call";
  let description = [{
    A stickified buffer is opaque: it may have its logical shape and a map, or any shape that is
    large enough. So each op takes its sizes in a `shape` buffer, in the order of its summary.
  }];
}

class Reads<Type type> : Arg<type, "", [MemRead]>;
class Writes<Type type> : Arg<type, "", [MemWrite]>;

def In : Reads<MemRefOf<[F16]>>;
def Out : Writes<MemRefOf<[F16]>>;
def QuantizedIn : Reads<MemRefOf<[F16, I8]>>;
def QuantizedOut : Writes<MemRefOf<[F16, I8]>>;
def FloatsIn : Reads<MemRefOf<[F16, F32]>>;
def Scalar : Reads<MemRefRankOf<[F32], [0]>>;
def Sizes : Reads<MemRefRankOf<[I64], [1]>>;
def WorkArea : Writes<MemRefOf<[I8]>>;

defvar PreviousLayer = (ins Word<["none", "uni", "bidir"]>:$prev_layer);

class ZLow_BufferOp<string mnemonic, string what, dag takes>
    : Op<ZLow_Dialect, mnemonic, [MemRefsNormalizable]> {
  let summary = what;
  let arguments = takes;
  let hasVerifier = 1;
  let extraClassDefinition = "LogicalResult $cppClass::verify() { return verifyOp(*this); }";
}

//===------------------------------------------------------------------------------------------===//
// To and from sticks. The CPU runs these.
//===------------------------------------------------------------------------------------------===//

def ZLow_StickOp : ZLow_BufferOp<"stick", "Converts and rearranges; `X` has the layout's order",
    !con((ins FloatsIn:$X, Out:$Out, OptionalAttr<LayoutName>:$layout), Saturation)>;
def ZLow_UnstickOp : ZLow_BufferOp<"unstick", "The inverse of stick",
    (ins In:$X, Writes<MemRefOf<[F16, F32]>>:$Out, OptionalAttr<LayoutName>:$layout)>;
def ZLow_ReshapeOp : ZLow_BufferOp<"reshape", "Gives `Out` the bytes of `X`, whatever the layouts",
    (ins In:$X, Out:$Out, OptionalAttr<LayoutName>:$x_layout, OptionalAttr<LayoutName>:$out_layout)>;
def ZLow_StickForLSTMOp : ZLow_BufferOp<"stickForLSTM", "Sticks four gates side by side",
    !con((ins FloatsIn:$f_gate, FloatsIn:$i_gate, FloatsIn:$c_gate, FloatsIn:$o_gate, Out:$out),
         PreviousLayer)>;
def ZLow_StickForGRUOp : ZLow_BufferOp<"stickForGRU", "Sticks three gates side by side",
    !con((ins FloatsIn:$z_gate, FloatsIn:$r_gate, FloatsIn:$h_gate, Out:$out), PreviousLayer)>;
def ZLow_QuantizedStickOp : ZLow_BufferOp<"quantizedStick", "Sticks for a quantized product",
    (ins Reads<MemRefOf<[I8, F32]>>:$X, Scalar:$rec_scale, Scalar:$offset, QuantizedOut:$out,
         LayoutName:$layout, QuantizationName:$q_type)>;

class ZLow_PureOp<string mnemonic, string what, dag takes, dag gives, list<Trait> traits = []>
    : Op<ZLow_Dialect, mnemonic, traits # [Pure]> {
  let summary = what;
  let arguments = takes;
  let results = gives;
}

def FourFloats : VectorOfLengthAndType<[4], [F32]>;
def EightCodes : VectorOfLengthAndType<[8], [F16]>;

def ZLow_F32ToDLF16Op : ZLow_PureOp<"f32_to_dlf16", "Converts one number",
    (ins F32:$input), (outs F16:$output)>;
def ZLow_DLF16ToF32Op : ZLow_PureOp<"dlf16_to_f32", "Converts one number back",
    (ins F16:$input), (outs F32:$output)>;
def ZLow_VectorF32ToDLF16Op : ZLow_PureOp<"vec_f32_to_dlf16", "Converts eight numbers",
    (ins FourFloats:$input1, FourFloats:$input2), (outs EightCodes:$output)>;
def ZLow_VectorDLF16ToF32Op : ZLow_PureOp<"vec_dlf16_to_f32", "Converts eight numbers back",
    (ins EightCodes:$input), (outs FourFloats:$output1, FourFloats:$output2)>;

def ZLow_DummyOp : ZLow_PureOp<"dummy", "Its operand", (ins AnyType:$input), (outs AnyType:$output),
    [MemRefsNormalizable, AllTypesMatch<["input", "output"]>]> {
  let hasFolder = 1;
}

//===------------------------------------------------------------------------------------------===//
// zDNN's operations
//===------------------------------------------------------------------------------------------===//

class ZLow_BinaryOp<string mnemonic> : ZLow_BufferOp<mnemonic, "Elementwise; the logical sizes",
    (ins In:$X, In:$Y, Sizes:$shape, Out:$Out, LayoutName:$layout)>;
class ZLow_UnaryOp<string mnemonic, dag attributes = (ins)>
    : ZLow_BufferOp<mnemonic, "Elementwise; the logical sizes",
                    !con((ins In:$X, Sizes:$shape, Out:$Out, LayoutName:$layout), attributes)>;

def ZLow_AddOp : ZLow_BinaryOp<"add">;
def ZLow_SubOp : ZLow_BinaryOp<"sub">;
def ZLow_MulOp : ZLow_BinaryOp<"mul">;
def ZLow_DivOp : ZLow_BinaryOp<"div">;
def ZLow_MinOp : ZLow_BinaryOp<"min">;
def ZLow_MaxOp : ZLow_BinaryOp<"max">;
def ZLow_LogOp : ZLow_UnaryOp<"log">;
def ZLow_ExpOp : ZLow_UnaryOp<"exp">;
def ZLow_ReluOp : ZLow_UnaryOp<"relu", Clip>;
def ZLow_TanhOp : ZLow_UnaryOp<"tanh">;
def ZLow_SigmoidOp : ZLow_UnaryOp<"sigmoid">;
def ZLow_SqrtOp : ZLow_UnaryOp<"sqrt">;
def ZLow_InvSqrtOp : ZLow_UnaryOp<"invsqrt", Epsilon>;
def ZLow_LeakyReluOp : ZLow_UnaryOp<"leakyrelu", Alpha>;
def ZLow_GeluOp : ZLow_UnaryOp<"gelu">;

def ZLow_BatchNormOp : ZLow_BufferOp<"batchnorm", "input * A + B; (N, H, W, C)",
    (ins In:$input, In:$A, In:$B, Sizes:$shape, Out:$output)>;

def ZLow_SoftmaxOp : ZLow_BufferOp<"softmax", "Softmax along the last axis; the three sizes of 3DS",
    !con((ins In:$X, WorkArea:$work_area, Sizes:$shape, Out:$Out), SoftmaxActivation)>;

class ZLow_ReduceOp<string mnemonic, string type>
    : ZLow_BufferOp<mnemonic, "Reduces the last axis; the input's logical sizes",
                    (ins In:$X, WorkArea:$work_area, Sizes:$shape, Out:$Out, LayoutName:$layout,
                         Word<[type]>:$op_type)>;
def ZLow_ReduceMaxOp : ZLow_ReduceOp<"reducemax", "REDUCE_OP_MAXIMUM">;
def ZLow_ReduceMinOp : ZLow_ReduceOp<"reducemin", "REDUCE_OP_MINIMUM">;

def ZLow_MeanReduce2DOp : ZLow_BufferOp<"meanreduce2d", "The mean over H and W; (N, H, W, C)",
    (ins In:$input, Sizes:$shape, Out:$output)>;

def ZLow_MatMulOp : ZLow_BufferOp<"matmul",
    "[M, N] * [N, P] + [P]; (M, N, P), for stacks (S, M, N, P), and with `is_bcast1` (M, N, S, P)",
    !con((ins In:$X, In:$Y, In:$Bias, Sizes:$shape, Out:$Out, Flag<>:$is_bcast1,
              Flag<-1>:$is_bcast23, Flag<-1>:$is_stacked), Transposes)>;

def ZLow_QuantizedMatMulOp : ZLow_BufferOp<"quantizedMatmul",
    "matmul of quantized values; (M, N, P), for stacks (S, M, N, P)",
    (ins QuantizedIn:$X, Scalar:$x_rec_scale, Scalar:$x_offset,
         QuantizedIn:$Y, Scalar:$y_rec_scale, Scalar:$y_offset,
         QuantizedIn:$Bias, Scalar:$bias_rec_scale, Scalar:$bias_offset,
         Writes<AnyTypeOf<[MemRefOf<[F16, I8]>, NoneType]>>:$work_area, Sizes:$shape,
         QuantizedOut:$Out, Scalar:$out_rec_scale, Scalar:$out_offset,
         QuantizationName:$x_q_type, QuantizationName:$y_q_type, QuantizationName:$bias_q_type,
         QuantizationName:$out_q_type, Flag<-1>:$is_bcast, Flag<-1>:$is_stacked,
         Flag<>:$pre_computed_bias, Flag<>:$disable_clipping, Flag<>:$dequantize_output)>;

def ZLow_Conv2DOp : ZLow_BufferOp<"conv2d",
    "Convolution; (N, C, H, W) of the input, then (C, H, W) of the output",
    !con((ins In:$input, In:$input_kernel, In:$input_bias, Sizes:$shape, Out:$output), Convolution)>;

class ZLow_PoolOp<string mnemonic>
    : ZLow_BufferOp<mnemonic, "Pooling; (N, C, H, W) of the input, then (H, W) of the output",
                    !con((ins In:$input, Sizes:$shape, Out:$output), Window)>;
def ZLow_MaxPool2DOp : ZLow_PoolOp<"maxpool2d">;
def ZLow_AvgPool2DOp : ZLow_PoolOp<"avgpool2d">;

class ZLow_RecurrentOp<string mnemonic, dag states, dag outputs>
    : ZLow_BufferOp<mnemonic, "A recurrent layer; (directions, steps, batch, features, hidden)",
                    !con((ins In:$input), states,
                         (ins In:$input_weights, In:$input_bias, In:$hidden_weights,
                              In:$hidden_bias, WorkArea:$work_area, Sizes:$shape),
                         outputs, Steps, PreviousLayer)>;
def ZLow_LSTMOp
    : ZLow_RecurrentOp<"lstm", (ins In:$h0, In:$c0), (ins Out:$hn_output, Out:$cf_output)>;
def ZLow_GRUOp : ZLow_RecurrentOp<"gru", (ins In:$h0), (ins Out:$hn_output)>;

//===------------------------------------------------------------------------------------------===//
// Extensions, which join ZLow to the hub
//===------------------------------------------------------------------------------------------===//

def ZLow_BuffersOp : ZLow_PureOp<"buffers", "Lends the buffers of tensors to one op",
    (ins Variadic<AnyRankedTensor>:$inputs, Variadic<AnyRankedTensor>:$outputs),
    (outs Variadic<AnyRankedTensor>:$results),
    [AttrSizedOperandSegments, DestinationStyleOpInterface, SingleBlock, NoTerminator]> {
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `ins` `(` $inputs `:` type($inputs) `)` `outs` `(` $outputs `:` type($outputs) `)` $region
    attr-dict `->` type($results)
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getOutputsMutable(); }
    ::mlir::Operation *getBorrower() { return &getBody()->front(); }
  }];
}

class ZLow_ConversionOp<string mnemonic, string what, dag takes, Type result>
    : ZLow_PureOp<mnemonic, what, takes, (outs result:$result), ElementwiseMappable.traits> {
  let assemblyFormat = "$operand attr-dict `:` type($operand) `to` type($result)";
}
def Floats : TypeOrValueSemanticsContainer<F32, "f32-like">;
def Codes : TypeOrValueSemanticsContainer<I16, "i16-like">;

def ZLow_EncodeOp : ZLow_ConversionOp<"encode",
    "DLFLOAT16 codes; with `counted`, the finite values that saturate are reported to the caller",
    (ins Floats:$operand, UnitAttr:$saturating, UnitAttr:$counted), Codes>;
def ZLow_DecodeOp
    : ZLow_ConversionOp<"decode", "The values of DLFLOAT16 codes", (ins Codes:$operand), Floats>;
