include "dialect/nn/Base.td"

def NN_NodeLoc : LocationAttrDef<NN_Dialect, "NodeLoc"> {
  let mnemonic = "node";
  let summary = "The node of the user's graph that an op came from";
  let parameters = (ins "unsigned":$id, "::mlir::StringAttr":$name, "::mlir::StringAttr":$op);
  let assemblyFormat = "`<` $id `,` $name `,` $op `>`";
}

def NN_Storage : I32EnumAttr<"Storage", "where a buffer lies", [
    I32EnumAttrCase<"Borrowed", 0, "borrowed">, I32EnumAttrCase<"SharedArena", 1, "shared_arena">,
    I32EnumAttrCase<"OwnArena", 2, "own_arena">, I32EnumAttrCase<"Output", 3, "output">]> {
  let cppNamespace = "::stickle::nn";
  let genSpecializedAttr = 0;
}

def NN_Buffer : AttrDef<NN_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "Where the memory plan puts a buffer";
  let description = [{
    An op lists one of these in `nn.buffers` for each buffer that it starts: first those of its
    regions' arguments, and then those of its results.

    - `borrowed` is an input or a constant. It has no slot, and needs no attribute.
    - `shared_arena` is sized by the inputs' shapes, and lies in the arena of `nn.arena`.
    - `own_arena` is sized by data or inside a region, or is forwarded by control flow. Its slot is
      a separate allocation, so forwarding exchanges two allocations and copies nothing.
    - `output` is the memory that the caller receives. Its slot is the output's position.

    Slots are numbered separately for each kind of storage. `align` is what an `nn.call` asks for.
  }];
  let parameters = (ins EnumParameter<NN_Storage>:$storage,
      OptionalParameter<"std::optional<unsigned>">:$slot,
      DefaultValuedParameter<"int64_t", "1">:$alignment);
  let assemblyFormat = "`<` $storage (`slot` $slot^)? (`align` $alignment^)? `>`";
  let genVerifyDecl = 1;
}

/// An op with one result per `outs` tensor, of the same sizes. A result starts as a copy of its
/// `outs` operand, or undefined where that is a `tensor.empty`.
class NN_DestinationOp<string mnemonic, list<Trait> traits = []>
    : NN_Op<mnemonic, traits # [AttrSizedOperandSegments, DestinationStyleOpInterface]> {
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getOutputsMutable(); }
  }];
  string insAndOuts = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)? (`outs` `(` $outputs^ `:` type($outputs) `)`)?
  }];
  string attributesAndResults = " attr-dict (`->` type($results)^)?";
}

//===------------------------------------------------------------------------------------------===//
// The hub
//===------------------------------------------------------------------------------------------===//

def NN_ReshapeOp : NN_Op<"reshape", [Pure]> {
  let summary = "The same elements, in row-major order, under other sizes";
  let description = [{
    `sizes` has a value per dynamic dimension of the result. With an unchanged rank, this is also
    how a tensor is bound to sizes that are known to be its own.
  }];
  let arguments = (ins AnyRankedTensor:$source, Variadic<Index>:$sizes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$source `[` $sizes `]` attr-dict `:` type($source) `to` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def NN_CheckOp : NN_Op<"check"> {
  let summary = "Fails the call, naming this op's node, unless the condition holds";
  let description = [{
    Each `{}` in the message stands for the next of `values`; without values, the message is plain
    text. Checks stand outside kernels, and before the ops that they guard. One that is known to
    fail is a compile error. `remedy` is the case for `--accept` that compiles the model for the
    calls that fail here.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<Index>:$values,
                       OptionalAttr<StrAttr>:$remedy);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `)`)? attr-dict";
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

def NN_OpaqueSizeOp : NN_Op<"opaque_size", [Pure]> {
  let summary = "Its operand, which `nn::Size` then takes as a new symbol";
  let description = [{
    A size can appear several times in the next one, so its expression can double at each op. The
    importers cut a long expression off with this op, which costs nothing when the model runs.
  }];
  let arguments = (ins Index:$size);
  let results = (outs Index:$result);
  let assemblyFormat = "$size attr-dict";
  let hasFolder = 1;
}

def NN_LoopsOp : NN_DestinationOp<"loops", [Pure, SingleBlock, NoTerminator]> {
  let summary = "Sequential code over buffers, for scatters, sorts, scans and the like";
  let description = [{
    The body takes one memref per operand. It reaches them with `memref.load`, `memref.store` and
    `memref.dim` alone, within `scf`, `arith` and `math` code, and may use scalars from outside.
    It cannot allocate or fail: working space is one more `outs` tensor.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs, Variadic<AnyRankedTensor>:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = insAndOuts # "$region" # attributesAndResults;
  let hasVerifier = 1;
}

def NN_Cell : I32EnumAttr<"Cell", "kind of recurrent cell", [
    I32EnumAttrCase<"Lstm", 0, "lstm">, I32EnumAttrCase<"Gru", 1, "gru">]> {
  let cppNamespace = "::stickle::nn";
}

def NN_Direction : I32EnumAttr<"Direction", "order of time steps", [
    I32EnumAttrCase<"Forward", 0, "forward">, I32EnumAttrCase<"Reverse", 1, "reverse">,
    I32EnumAttrCase<"Bidirectional", 2, "bidirectional">]> {
  let cppNamespace = "::stickle::nn";
}

def NN_RecurrentOp : NN_DestinationOp<"recurrent", [Pure]> {
  let summary = "An LSTM or GRU layer in the form that an accelerator can take whole";
  let description = [{
    This is ONNX's operator with its default activations, no peepholes and no clipping; a GRU has
    `linear_before_reset`. With T steps, D directions, B sequences, F features and G gates of H
    units, in ONNX's order: `x` is [T, B, F], `weights` [D, G·H, F], `hidden_weights` [D, G·H, H],
    `bias` [D, 2·G·H], the states [D, B, H] and `lengths` [B]. The results are every step's hidden
    state [T, D, B, H], the last one [D, B, H] and, for an LSTM, the last cell state.
  }];
  let arguments = (ins NN_Cell:$cell, NN_Direction:$direction, AnyRankedTensor:$x,
      AnyRankedTensor:$weights, AnyRankedTensor:$hidden_weights, AnyRankedTensor:$bias,
      AnyRankedTensor:$initial_h, Optional<AnyRankedTensor>:$initial_c,
      Optional<AnyRankedTensor>:$lengths, Variadic<AnyRankedTensor>:$outputs);
  let assemblyFormat = [{
    $cell $direction $x `,` $weights `,` $hidden_weights `,` $bias `,` $initial_h (`,` $initial_c^)?
    (`lengths` $lengths^)? `outs` `(` $outputs `)` attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def NN_ForestOp : NN_Op<"forest",
    [Pure, DestinationStyleOpInterface, AllTypesMatch<["output", "result"]>]> {
  let summary = "Walks each row through decision trees, and adds up the leaves that it reaches";
  let description = [{
    `keys` is [rows, K]. A key is an unsigned number of `key_bits` bits that stands for the value of
    a feature, and all ones for a missing value. `nodes` is a constant list of the words that
    ForestNode.h describes. `trees` is a constant [T, 2], which gives each tree the position of its
    root and its first column of the result. `leaves` is [L, W], so a leaf adds to W columns.

    Each sum starts at zero, takes the trees in their order, and is then added to `output`. With
    `maximum`, the greatest leaf that is not NaN takes the place of the sum.
  }];
  let arguments = (ins 2DTensorOf<[I32]>:$keys, 1DTensorOf<[I64]>:$nodes, 2DTensorOf<[I32]>:$trees,
      2DTensorOf<[F32, F64]>:$leaves, 2DTensorOf<[F32, F64]>:$output,
      ConfinedAttr<I32Attr, [IntMinValue<1>, IntMaxValue<32>]>:$key_bits, UnitAttr:$maximum);
  let results = (outs 2DTensorOf<[F32, F64]>:$result);
  let assemblyFormat = [{
    (`maximum` $maximum^)? $keys `bits` $key_bits `nodes` $nodes `trees` $trees `leaves` $leaves
    `outs` `(` $output `)` attr-dict `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getOutputMutable(); }
  }];
  let hasVerifier = 1;
}

/// A function of one number that stays whole until placement has seen it.
class NN_ActivationOp<string mnemonic, string formula>
    : NN_Op<mnemonic, [Pure, SameOperandsAndResultType] # ElementwiseMappable.traits> {
  let summary = formula;
  let arguments = (ins FloatLike:$operand);
  let results = (outs FloatLike:$result);
  let assemblyFormat = "$operand attr-dict `:` type($result)";
}

def NN_SigmoidOp : NN_ActivationOp<"sigmoid", "1 / (1 + exp(-x))">;
def NN_GeluOp : NN_ActivationOp<"gelu", "x / 2 * (1 + erf(x / sqrt(2)))">;
def NN_TanhGeluOp
    : NN_ActivationOp<"tanh_gelu", "x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))">;

def NN_DequantizeOp : NN_Op<"dequantize",
    [Pure, AttrSizedOperandSegments, SameOperandsAndResultShape] # ElementwiseMappable.traits> {
  let summary = "(stored - zero_point) * scale";
  let description = [{
    `stored` is a signed or `unsigned` number of `bits` bits, extended to the width of its type. A
    zero point of the same type is read likewise, and an integer of any other type is signed. A
    float result is computed in f32, or in f64 if it is that. An integer result takes no scale: it
    is the centred factor of an integer product. See ir/Dequantization.h for whole tensors.
  }];
  defvar Integer = TypeOrValueSemanticsContainer<AnySignlessInteger, "integer">;
  defvar Number = AnyTypeOf<[Integer, FloatLike]>;
  let arguments = (ins Integer:$stored, Optional<Number>:$zero_point, Optional<FloatLike>:$scale,
      UnitAttr:$is_unsigned, I32Attr:$bits);
  let results = (outs Number:$result);
  let assemblyFormat = [{
    $stored (`zero_point` `(` $zero_point^ `:` type($zero_point) `)`)?
    (`scale` `(` $scale^ `:` type($scale) `)`)? (`unsigned` $is_unsigned^)? `bits` $bits
    attr-dict `:` type($stored) `to` type($result)
  }];
  let hasFolder = 1;
  let hasVerifier = 1;
}

//===------------------------------------------------------------------------------------------===//
// What `@main` holds once kernels are outlined
//===------------------------------------------------------------------------------------------===//

def NN_ViewOp : NN_Op<"view", [Pure]> {
  let summary = "Consecutive elements of a tensor, from an offset on, sharing its buffer";
  let arguments = (ins AnyRankedTensor:$source, Index:$offset, Variadic<Index>:$sizes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat =
      "$source `at` $offset `[` $sizes `]` attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

def NN_ArenaOp : NN_Op<"arena", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Lays out the slots of the shared arena and reserves it, which may fail";
  let description = [{
    Each slot is as large as the largest buffer that the memory plan gives it. The sizes of those
    buffers are computed before this op, and the buffers are started after it.
  }];
  let assemblyFormat = "attr-dict";
}

def NN_LaunchOp
    : NN_DestinationOp<"launch", [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel over `items` independent pieces of work, on any threads";
  let description = [{
    The kernel takes the inputs and then the outputs, tensors as pointers, followed by the range
    of items to do (`index` begin and end) and a pointer to `scratch_bytes` of its thread's own,
    aligned to 64. An output overlaps no other operand. `cost` estimates the cycles of all items,
    and `flops` counts their arithmetic, for profiles.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Index:$items, Index:$scratch_bytes, Index:$cost,
      Optional<Index>:$flops, Variadic<AnyType>:$inputs, Variadic<AnyRankedTensor>:$outputs);
  let assemblyFormat = "$kernel `items` $items `scratch` $scratch_bytes `cost` $cost"
      # "(`flops` $flops^)?" # insAndOuts # attributesAndResults;
}

def NN_CallOp : NN_DestinationOp<"call"> {
  let summary = "Calls a C function of the runtime, which may fail";
  let description = [{
    The function takes the call's context, the description of this op's node as a C string, the
    inputs and then the outputs, tensors as pointers aligned to `alignment`. It returns an `i32`:
    zero, or a status after leaving its message in the context.
  }];
  let arguments = (ins StrAttr:$callee, I64Attr:$alignment, Variadic<AnyType>:$inputs,
      Variadic<AnyRankedTensor>:$outputs);
  let assemblyFormat = "$callee" # insAndOuts # attributesAndResults;
  let hasVerifier = 1;
}
