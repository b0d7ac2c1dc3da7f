include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Cpu_Dialect : Dialect {
  let name = "cpu";
  let cppNamespace = "::stickle::cpu";
  let summary = "Contractions, once the algorithm that computes them on a CPU is chosen";
  let useDefaultAttributePrinterParser = 1;
}

def Cpu_MicroKernelAttr : AttrDef<Cpu_Dialect, "MicroKernel"> {
  let mnemonic = "microkernel";
  let summary = "A row of the table of micro-kernels, and the shape of its register tile";
  let description = [{
    The tile holds `rows` × `columns` sums. One step adds `depth` products to each, and reads
    `step_bytes` of a panel, which is a strip of the right operand as wide as the tile.
  }];
  let parameters = (ins StringRefParameter<>:$name, "::mlir::Type":$left, "::mlir::Type":$right,
      "::mlir::Type":$accumulator, "int64_t":$rows, "int64_t":$columns, "int64_t":$depth,
      "int64_t":$step_bytes);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Cpu_FieldsAttr : AttrDef<Cpu_Dialect, "Fields"> {
  let mnemonic = "fields";
  let summary = "How the 32-bit words of a panel hold quantized weights";
  let description = [{
    A word holds neighbours in the depth of one column. Each is a signed field of `bits` bits, and is
    the model's integer less `offset`. A `block` of neighbours shares a scale and a zero point, or
    the whole column does if that is 0. An integer zero point is less `offset` too. A float would
    lose digits by that, so the field gets `offset` back instead.

    For a micro-kernel of floats, a weight is `(field - zero point) * scale`, rounded to `real`. For
    one of 16-bit integers the scale is a fixed-point number, and the weight is rounded to a whole one.
  }];
  let parameters = (ins "int64_t":$bits, "int64_t":$offset, "int64_t":$block, "::mlir::Type":$real);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t perWord() const { return 32 / getBits(); }
    /// The lowest bit of a word's nth field. They alternate between its halves, as the pairs that a
    /// 16-bit micro-kernel multiplies do.
    nn::Size shiftOf(const nn::Size &n) const { return n.mod(2) * 16 + n.floorDiv(2) * getBits(); }
    nn::Size countBlocks(const nn::Size &depth) const {
      return getBlock() == 0 ? 1 : depth.ceilDiv(getBlock());
    }
    /// The bits that a fixed-point scale has after its point.
    int64_t fractionBits(bool hasZeroPoints) const { return getBits() - !hasZeroPoints; }
  }];
}

/// An op that adds to `init`.
class Cpu_Op<string mnemonic, code declarations = "", list<Trait> traits = []>
    : Op<Cpu_Dialect, mnemonic,
         traits # [Pure, DestinationStyleOpInterface, AllTypesMatch<["init", "result"]>]> {
  let results = (outs AnyRankedTensor:$result);
  let hasVerifier = 1;
  let extraClassDeclaration = declarations # [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
  }];
}

/// `init += left * right` under a linalg.generic's indexing maps, with each factor converted to the
/// result's type. The op says which part each loop plays. Loops that it leaves out run once.
class Cpu_ContractionOp<string mnemonic, dag ownArguments, string ownFormat,
                        list<Trait> traits = []>
    : Cpu_Op<mnemonic, "Contraction getContraction();", traits> {
  let arguments = !con((ins AnyRankedTensor:$left, AnyRankedTensor:$right, AnyRankedTensor:$init,
      AffineMapArrayAttr:$indexing_maps, DenseI32ArrayAttr:$batch, DenseI32ArrayAttr:$rows,
      I32Attr:$column, DenseI32ArrayAttr:$depth, UnitAttr:$left_unsigned,
      UnitAttr:$right_unsigned), ownArguments);
  let assemblyFormat = [{
    `ins` `(` $left `,` $right `:` type($left) `,` type($right) `)`
    `outs` `(` $init `:` type($init) `)`
    `batch` `=` $batch `rows` `=` $rows `column` `=` $column `depth` `=` $depth
  }] # ownFormat # " attr-dict";
}

def Cpu_GemmOp : Cpu_ContractionOp<"gemm",
    (ins Cpu_MicroKernelAttr:$microkernel, OptionalAttr<DenseI64ArrayAttr>:$packed_from,
         Variadic<StaticShapeTensorOf<[I32]>>:$patches, OptionalAttr<Cpu_FieldsAttr>:$fields,
         Optional<AnyStaticShapeTensor>:$scales, Optional<AnyStaticShapeTensor>:$zero_points),
    [{(`patches` `(` $patches^ `:` type($patches) `)`)?
      (`scales` `(` $scales^ `:` type($scales) `)`)?
      (`zero_points` `(` $zero_points^ `:` type($zero_points) `)`)?}],
    [AttrSizedOperandSegments]> {
  let summary = "A batch of matrix products, through a micro-kernel";
  let description = [{
    `result[batch, rows, column] += left[batch, rows, depth] * right[batch, depth, column]`, where a
    convolution's pixels are rows and its filter's taps are part of the depth.

    With `packed_from`, `right` holds the panels that the micro-kernel's pack function made from a
    tensor of that shape, and the second map still describes that tensor. Without it, the kernel
    packs panels as it runs.

    `patches` is empty, or a list of starts and a table. A row of the table holds a position in the
    depth, a column, and what to add to the packed weight there. Those of panel `p` are the rows
    from `starts[p]` up to `starts[p + 1]`.

    Panels may be narrower than the micro-kernel's operands. They then hold 16-bit floats, or words
    of `fields`, whose `scales` and `zero_points` lie in panels too, with a line for each block.
  }];
}

def Cpu_DirectOp : Cpu_ContractionOp<"direct", (ins DenseI32ArrayAttr:$groups, UnitAttr:$slides),
                                     "`groups` `=` $groups"> {
  let summary = "A contraction that reads its data (`left`) and its weights where they lie";
  let description = [{
    This is for work that does too little with each element to repay packing it, as a depthwise
    convolution does. The result's loops nest as batch, rows, groups and column, and a tile's rows
    share their weights. With `slides`, the last loop of `depth` moves along the rows, so that they
    also share data.
  }];
}

def Cpu_WinogradOp : Cpu_Op<"winograd"> {
  let summary = "A 3×3 convolution of stride 1, through Winograd's F(4×4, 3×3)";
  let description = [{
    `init` is [N, H, W, K]. A tile's pixels lie `dilation` apart. `input` is
    [N, H' + 2 · dilation, W' + 2 · dilation, C], where H' and W' are H and W rounded up to multiples
    of 4 · dilation. `filters` is [blocks, 36, panels · C · panel width]: for each block of result
    channels and each point of the transformed tile, a matrix stored in panels.
  }];
  let arguments = (ins 4DTensorOf<[F32]>:$input, 3DTensorOf<[F32]>:$filters,
      4DTensorOf<[F32]>:$init, Cpu_MicroKernelAttr:$microkernel,
      DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$dilation);
  let assemblyFormat = [{
    `ins` `(` $input `,` $filters `:` type($input) `,` type($filters) `)`
    `outs` `(` $init `:` type($init) `)` attr-dict
  }];
}
