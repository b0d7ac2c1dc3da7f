include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Cpu_Dialect : Dialect {
  let name = "cpu";
  let cppNamespace = "::stickle::cpu";
  let summary = "Algorithms that the CPU back end has a schedule of its own for";
}

def Cpu_WinogradOp : Op<Cpu_Dialect, "winograd", [Pure, DestinationStyleOpInterface,
                                                  AllTypesMatch<["init", "result"]>]> {
  let summary = "Adds a 3×3 convolution of stride 1 to `init`, through Winograd's F(4×4, 3×3)";
  let description = [{
    `init` is [N, H, W, K]. A tile's pixels lie `dilation` apart. `input` is
    [N, H' + 2 · dilation, W' + 2 · dilation, C], where H' and W' are H and W rounded up to multiples
    of 4 · dilation. `filters` is [blocks, 36, panels · C · panel width]: for each block of result
    channels and each point of the transformed tile, a matrix stored in panels.
  }];
  let arguments = (ins 4DTensorOf<[F32]>:$input, 3DTensorOf<[F32]>:$filters,
      4DTensorOf<[F32]>:$init, DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$dilation);
  let results = (outs 4DTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    `ins` `(` $input `,` $filters `:` type($input) `,` type($filters) `)`
    `outs` `(` $init `:` type($init) `)` attr-dict
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
  }];
}

def Cpu_PatchedOp : Op<Cpu_Dialect, "patched", [Pure, AllShapesMatch<["bytes", "result"]>]> {
  let summary = "Panels of 16-bit weights, stored as bytes and as patches for those that do not fit";
  let description = [{
    A row of `patches` holds a step of depth, a column, and what to add to the byte there. Those of
    panel `p` are rows `starts[p]` to `starts[p + 1]`. Only a contraction's tile reads the result,
    which never gets a buffer. It may sum in 16 bits over `narrow_steps` words of depth.
  }];
  let arguments = (ins StaticShapeTensorOf<[I8]>:$bytes, 1DTensorOf<[I32]>:$starts,
      2DTensorOf<[I32]>:$patches, ConfinedAttr<I64Attr, [IntNonNegative]>:$narrow_steps);
  let results = (outs StaticShapeTensorOf<[I16]>:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}
