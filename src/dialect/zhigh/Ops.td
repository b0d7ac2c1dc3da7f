include "mlir/IR/AttrTypeBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "dialect/zhigh/Attributes.td"

def ZHigh_Dialect : Dialect {
  let name = "zhigh";
  let cppNamespace = "::stickle::zhigh";
  let summary = "The accelerator's operations, on tensors whose type names their layout";
  let description = [{
    A stickified tensor keeps its logical shape. Its `f16` is only a container: the bits are
    DLFLOAT16. An absent operand is `ub.poison : none`, and an absent bias or state counts as zeros.
    Nothing broadcasts unless an op says so.
  }];
  let dependentDialects = ["::mlir::ub::UBDialect", "::stickle::nn::NNDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasCanonicalizer = 1;
}

def ZHigh_LayoutAttr : AttrDef<ZHigh_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "How a tensor is stickified";
  let parameters = (ins "::stickle::nnpa::Layout":$dataLayout,
                        "::stickle::nnpa::Quantization":$quantizedType);
  let hasCustomAssemblyFormat = 1;
}

/// A stickified tensor in one of `layouts`, or one whose type has yet to be inferred.
class Sticks<list<string> layouts, list<Type> elements = [F16]> : Type<
    And<[TensorOf<elements>.predicate,
         CPred<"::stickle::zhigh::hasLayoutAmong($_self, {\"" # !interleave(layouts, "\", \"")
               # "\"})">]>,
    "a stickified tensor of " # !interleave(!foreach(element, elements, element.summary), " or ")
        # " values, with the rank of its layout: " # !interleave(layouts, ", "),
    "::mlir::TensorType">;
class Plain<list<Type> elements> : Type<
    And<[TensorOf<elements>.predicate, CPred<"!::stickle::zhigh::layoutOf($_self)">]>,
    "a plain " # TensorOf<elements>.summary, "::mlir::TensorType">;
class OrNone<Type type> : AnyTypeOf<[type, NoneType]>;

defvar RowLayouts = ["1D", "2D", "2DS", "3D", "3DS", "4D", "4DS", "NHWC", "HWCK"];
defvar UserLayouts = RowLayouts # ["NCHW"];
defvar AllLayouts = UserLayouts # ["FICO", "ZRH", "BFICO", "BZRH"];
def AnySticks : Sticks<AllLayouts>;
def Image : Sticks<["NHWC"]>;
def Row : Sticks<["1D"]>;
def Stack : Sticks<["3DS"]>;
def States : Sticks<["4DS"]>;
def Matrices : Sticks<["2D", "3DS"]>;
def QuantizedMatrices : Sticks<["2D", "3DS"], [I8, F16]>;
def Floats : Plain<[F32]>;
def Codes : Plain<[I16]>;
def AnyFloats : Plain<[F16, F32, F64]>;
def Scalar : 0DTensorOf<[F32]>;

class ZHigh_Op<string mnemonic, string what, dag takes, dag gives, list<Trait> traits = []>
    : Op<ZHigh_Dialect, mnemonic, traits # [Pure]> {
  let summary = what;
  let arguments = takes;
  let results = gives;
  let hasVerifier = 1;
  let extraClassDefinition = "LogicalResult $cppClass::verify() { return verifyOp(*this); }";
}

//===------------------------------------------------------------------------------------------===//
// To and from sticks. The CPU runs these.
//===------------------------------------------------------------------------------------------===//

def ZHigh_StickOp : ZHigh_Op<"Stick", "Converts and rearranges; for NHWC the input is NCHW",
    !con((ins OrNone<Floats>:$In, OptionalAttr<LayoutName>:$layout), Saturation),
    (outs OrNone<AnySticks>:$Out)>;
def ZHigh_UnstickOp : ZHigh_Op<"Unstick", "The inverse of Stick; NHWC comes back as NCHW",
    (ins Sticks<UserLayouts>:$In), (outs Floats:$Out)>;

def ZHigh_F32ToDLF16Op : ZHigh_Op<"F32ToDLF16", "Converts each element where it is",
    !con((ins Floats:$In), Saturation), (outs Plain<[F16]>:$Out)>;
def ZHigh_DLF16ToF32Op : ZHigh_Op<"DLF16ToF32", "The inverse of F32ToDLF16",
    (ins Plain<[F16]>:$In), (outs Floats:$Out)>;

def ZHigh_PackOp : ZHigh_Op<"Pack", "Rearranges DLFLOAT16 codes into sticks; an extension",
    (ins Codes:$In, LayoutName:$layout), (outs AnySticks:$Out)>;
def ZHigh_UnpackOp : ZHigh_Op<"Unpack", "The inverse of Pack; an extension",
    (ins Sticks<UserLayouts>:$In), (outs Codes:$Out)>;

def ZHigh_ReshapeOp : ZHigh_Op<"Reshape",
    "The same bytes under another shape, and by default the same layout; no element moves",
    (ins AnySticks:$source, Plain<[I64]>:$shape, OptionalAttr<LayoutName>:$layout),
    (outs AnySticks:$result)>;

def ZHigh_StickForLSTMOp : ZHigh_Op<"StickForLSTM", "Four gates [D, H] or [D, F, H], side by side",
    (ins Floats:$f_gate, Floats:$i_gate, Floats:$c_gate, Floats:$o_gate),
    (outs Sticks<["FICO"]>:$out)>;
def ZHigh_StickForGRUOp : ZHigh_Op<"StickForGRU", "Three gates [D, H] or [D, F, H], side by side",
    (ins Floats:$z_gate, Floats:$r_gate, Floats:$h_gate), (outs Sticks<["ZRH"]>:$out)>;

def ZHigh_QuantizedStickOp : ZHigh_Op<"QuantizedStick",
    "Sticks for a quantized product; an absent scale and offset are derived from the data",
    (ins AnyTypeOf<[Plain<[F32, I8]>, Sticks<["3D", "2DS", "3DS"]>]>:$In,
         OrNone<Scalar>:$InRecScale, OrNone<Scalar>:$InOffset, LayoutName:$layout,
         QuantizationName:$quantized_type, DefaultValuedAttr<I64Attr, "0">:$sym_mode),
    (outs OrNone<Sticks<AllLayouts, [I8, F16]>>:$Out, Scalar:$RecScale, Scalar:$Offset)>;

def ZHigh_StickifiedConstantOp : ZHigh_Op<"StickifiedConstant",
    "A finished buffer, as bytes in IBM Z's order or as 16-bit codes; zeros without a value",
    (ins OptionalAttr<AnyAttr>:$value, DefaultValuedAttr<I64Attr, "4096">:$alignment),
    (outs Sticks<AllLayouts, [I8, F16]>:$output)>;
def ZHigh_StickifiedConstantOfShapeOp : ZHigh_Op<"StickifiedConstantOfShape",
    "One number in every element",
    (ins Plain<[I64]>:$shape, F32Attr:$value, LayoutName:$layout), (outs AnySticks:$output)>;

def ZHigh_FixGRUYOp : ZHigh_Op<"FixGRUY",
    "Replaces the steps past each sequence's length by `initial_h`, or by zeros",
    (ins OrNone<AnyFloats>:$Y, OrNone<Plain<[I32]>>:$sequence_lens, OrNone<AnyFloats>:$initial_h),
    (outs OrNone<AnyFloats>:$output)>;
def ZHigh_FixGRUYhOp : ZHigh_Op<"FixGRUYh", "Each sequence's last step, or zeros if it has none",
    (ins OrNone<AnyFloats>:$Y, OrNone<Plain<[I32]>>:$sequence_lens),
    (outs OrNone<AnyFloats>:$output)>;

//===------------------------------------------------------------------------------------------===//
// Elementwise
//===------------------------------------------------------------------------------------------===//

class ZHigh_BinaryOp<string mnemonic, string formula, list<Trait> traits = []>
    : ZHigh_Op<mnemonic, formula, (ins AnySticks:$X, AnySticks:$Y), (outs AnySticks:$Out), traits>;
class ZHigh_UnaryOp<string mnemonic, string formula, dag attributes = (ins)>
    : ZHigh_Op<mnemonic, formula, !con((ins AnySticks:$X), attributes), (outs AnySticks:$Out)>;

def ZHigh_AddOp : ZHigh_BinaryOp<"Add", "x + y", [Commutative]>;
def ZHigh_SubOp : ZHigh_BinaryOp<"Sub", "x - y">;
def ZHigh_MulOp : ZHigh_BinaryOp<"Mul", "x * y", [Commutative]>;
def ZHigh_DivOp : ZHigh_BinaryOp<"Div", "x / y">;
def ZHigh_MinOp : ZHigh_BinaryOp<"Min", "min(x, y)", [Commutative]>;
def ZHigh_MaxOp : ZHigh_BinaryOp<"Max", "max(x, y)", [Commutative]>;

def ZHigh_LogOp : ZHigh_UnaryOp<"Log", "log(x)">;
def ZHigh_ExpOp : ZHigh_UnaryOp<"Exp", "exp(x)">;
def ZHigh_ReluOp : ZHigh_UnaryOp<"Relu", "max(x, 0), and at most `clip`", Clip>;
def ZHigh_TanhOp : ZHigh_UnaryOp<"Tanh", "tanh(x)">;
def ZHigh_SigmoidOp : ZHigh_UnaryOp<"Sigmoid", "1 / (1 + exp(-x))">;
def ZHigh_SqrtOp : ZHigh_UnaryOp<"Sqrt", "sqrt(x)">;
def ZHigh_InvSqrtOp : ZHigh_UnaryOp<"InvSqrt", "1 / sqrt(x + epsilon)", Epsilon>;
def ZHigh_LeakyReluOp : ZHigh_UnaryOp<"LeakyRelu", "x < 0 ? alpha * x : x", Alpha>;
def ZHigh_GeluOp : ZHigh_UnaryOp<"Gelu", "GELU's tanh form, whatever `approximate` says",
                                 (ins Word<["none", "tanh"]>:$approximate)>;

class ZHigh_AffineOp<string mnemonic, string what, Type type>
    : ZHigh_Op<mnemonic, what, (ins type:$input, Row:$a, Row:$b), (outs type:$output)>;
def ZHigh_BatchNormOp : ZHigh_AffineOp<"BatchNorm", "input * a + b, per channel", Image>;
def ZHigh_ScaleShiftOp : ZHigh_AffineOp<"ScaleShift",
    "BatchNorm along the last axis of any layout; an extension", Sticks<RowLayouts>>;

//===------------------------------------------------------------------------------------------===//
// Reductions, products and windows
//===------------------------------------------------------------------------------------------===//

def ZHigh_SoftmaxOp : ZHigh_Op<"Softmax", "Softmax, or its logarithm, along the last axis",
    !con((ins Stack:$X), SoftmaxActivation), (outs Stack:$Out)>;

class ZHigh_ReduceOp<string mnemonic, string type>
    : ZHigh_Op<mnemonic, "Reduces the last axis to size 1",
               (ins AnySticks:$data, Word<[type]>:$op_type), (outs AnySticks:$output)>;
def ZHigh_ReduceMaxOp : ZHigh_ReduceOp<"ReduceMax", "REDUCE_OP_MAXIMUM">;
def ZHigh_ReduceMinOp : ZHigh_ReduceOp<"ReduceMin", "REDUCE_OP_MINIMUM">;

def ZHigh_MeanReduce2DOp : ZHigh_Op<"MeanReduce2d", "The mean of [N, H, W, C], as [N, 1, 1, C]",
    (ins Image:$input), (outs Image:$output)>;

def ZHigh_MatMulOp : ZHigh_Op<"MatMul",
    "X * Y + B. A single matrix is broadcast over a stack, and B has a row per matrix of Y",
    !con((ins Matrices:$X, Matrices:$Y, OrNone<Sticks<["1D", "2DS"]>>:$B), Transposes),
    (outs Matrices:$Out)>;

def ZHigh_QuantizedMatMulOp : ZHigh_Op<"QuantizedMatMul",
    "MatMul where each value x is held as x * RecScale + Offset, by default 1 and 0",
    (ins QuantizedMatrices:$X, Scalar:$XRecScale, Scalar:$XOffset,
         QuantizedMatrices:$Y, Scalar:$YRecScale, Scalar:$YOffset,
         OrNone<Sticks<["1D", "2DS"], [I8, F16]>>:$B, OrNone<Scalar>:$BRecScale,
         OrNone<Scalar>:$BOffset, OrNone<Scalar>:$OutRecScaleIn, OrNone<Scalar>:$OutOffsetIn,
         Flag<>:$PreComputedBias, Flag<>:$DisableClipping, Flag<>:$DequantizeOutput),
    (outs QuantizedMatrices:$Out, Scalar:$OutRecScale, Scalar:$OutOffset)>;

def ZHigh_Conv2DOp : ZHigh_Op<"Conv2D", "Convolution without dilation",
    !con((ins Image:$input, Sticks<["HWCK"]>:$input_kernel, OrNone<Row>:$input_bias), Convolution),
    (outs Image:$output)>;

class ZHigh_PoolOp<string mnemonic, string what>
    : ZHigh_Op<mnemonic, what, !con((ins Image:$input), Window), (outs Image:$output)>;
def ZHigh_MaxPool2DOp : ZHigh_PoolOp<"MaxPool2D", "The maximum of each window">;
def ZHigh_AvgPool2DOp : ZHigh_PoolOp<"AvgPool2D", "The mean of each window, without its padding">;

class ZHigh_RecurrentOp<string mnemonic, Type gates, dag states, dag gives>
    : ZHigh_Op<mnemonic, "A layer over [T, B, F], from states [D, B, H] to [T or 1, D, B, H]",
               !con((ins Stack:$input), states,
                    (ins gates:$input_weights, OrNone<gates>:$input_bias, gates:$hidden_weights,
                         OrNone<gates>:$hidden_bias, SI64Attr:$hidden_size), Steps),
               gives>;
def ZHigh_LSTMOp : ZHigh_RecurrentOp<"LSTM", Sticks<["FICO"]>,
    (ins OrNone<Stack>:$h0, OrNone<Stack>:$c0), (outs States:$hn_output, States:$cf_output)>;
def ZHigh_GRUOp : ZHigh_RecurrentOp<"GRU", Sticks<["ZRH"]>, (ins OrNone<Stack>:$h0),
    (outs States:$hn_output)>;
