// The attributes that ZHigh and ZLow share.
include "mlir/IR/OpBase.td"

/// One of a few words. The first is the default.
class Word<list<string> words> : DefaultValuedStrAttr<
    StringBasedAttr<
        Or<!foreach(word, words,
                    CPred<"::llvm::cast<::mlir::StringAttr>($_self) == \"" # word # "\"">)>,
        !interleave(words, " or ")>,
    !head(words)>;

class ParsedBy<string parser, string summary> : StringBasedAttr<
    And<[StrAttr.predicate,
         CPred<parser # "(::llvm::cast<::mlir::StringAttr>($_self)).has_value()">]>, summary>;

def LayoutName : ParsedBy<"::stickle::nnpa::parseLayout", "the name of a layout, such as 3DS">;
def QuantizationName
    : ParsedBy<"::stickle::nnpa::parseQuantization", "dlfloat16, int8, weights or undefined">;

/// True is written -1, and any number but 0 is read as true.
class Flag<int value = 0> : DefaultValuedAttr<SI64Attr, !cast<string>(value)>;

def Pair : ConfinedAttr<I64ArrayAttr, [ArrayCount<2>]>;

defvar Window = (ins Pair:$kernel_shape, Pair:$strides,
                     Word<["SAME_PADDING", "VALID_PADDING"]>:$padding_type);
/// An extension: the upper bound of a ReLU, which zDNN calls its clipping value.
defvar Clip = (ins OptionalAttr<F32Attr>:$clip);
/// With `block = [c, k]`, an extension, each run of k filters reads its own run of c channels. The
/// kernel then has c channels, and the last runs may be shorter.
defvar Convolution = !con(Window, (ins Word<["ACT_NONE", "ACT_RELU"]>:$act_func,
                                       OptionalAttr<Pair>:$block), Clip);
defvar SoftmaxActivation = (ins Word<["ACT_NONE", "ACT_LOG"]>:$act_func);
defvar Transposes = (ins Flag<>:$transposeA, Flag<>:$transposeB);
defvar Steps = (ins Word<["forward", "reverse", "bidirectional"]>:$direction,
                    Flag<-1>:$return_all_steps);
/// The second is how onnx-mlir 0.5 says the opposite. With neither, a conversion does not saturate.
defvar Saturation = (ins OptionalAttr<SI64Attr>:$saturation, OptionalAttr<SI64Attr>:$no_saturation);
defvar Alpha = (ins DefaultValuedAttr<F32Attr, "0.01f">:$alpha);
defvar Epsilon = (ins DefaultValuedAttr<F32Attr, "1e-5f">:$epsilon);
