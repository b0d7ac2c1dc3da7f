// nn.attention, which few parts of the compiler need to know.
include "dialect/nn/Base.td"

def NN_Zeroed : I32EnumAttr<"Zeroed", "rows whose weights are zero in place of NaN", [
    I32EnumAttrCase<"None", 0, "none">, I32EnumAttrCase<"HiddenRows", 1, "hidden_rows">,
    I32EnumAttrCase<"NanRows", 2, "nan_rows">]> {
  let cppNamespace = "::stickle::nn";
}

def NN_AttentionOp : NN_Op<"attention", [Pure, AttrSizedOperandSegments, SingleBlock,
    DestinationStyleOpInterface]> {
  let summary = "Mixes values by the softmax of the scores that queries give their keys";
  let description = [{
    `queries` is [B, H, Q, D], `keys` [B, S, K, D] and `values` [B, S, K, F], where each run of
    H / S query heads shares one of the S others. The mixtures are added to `output`, [B, Q, H, F],
    in whose type everything is computed.

    The body makes a score of the product of a query and a key, and of an element of each of the
    `terms`. Those are [B, H, Q, K], and `begins`, `ends`, `limits` and `flat` are [B, Q]. In all of
    them, an axis of the fixed size 1 is repeated.

    A query's *span* is the keys from its begin up to its end, and the others take no part. With
    `limits`, all keys take part, and the span is only a hint: those outside it get no weight
    as long as none of the query's products is greater in magnitude than its limit. Where `flat`
    is true, each term has one value throughout the query's span.

    `sinks` gives each head one more score, which takes weight but has no value. A row whose scores
    are all -inf has weights of NaN. `hidden_rows` makes those zero, and `nan_rows` any that are NaN.
  }];
  defvar Heads = 4DTensorOf<[AnyFloat]>;
  defvar Bounds = Optional<2DTensorOf<[I32, I64]>>;
  let arguments = (ins Heads:$queries, Heads:$keys, Heads:$values,
      Variadic<4DTensorOf<[AnyType]>>:$terms, Bounds:$begins, Bounds:$ends,
      Optional<2DTensorOf<[F32, F64]>>:$limits, Optional<2DTensorOf<[I1]>>:$flat,
      Optional<1DTensorOf<[AnyFloat]>>:$sinks, 4DTensorOf<[F32, F64]>:$output, NN_Zeroed:$zeroed);
  let results = (outs 4DTensorOf<[F32, F64]>:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $queries `,` $keys `,` $values (`terms` `(` $terms^ `)`)? (`begins` $begins^)? (`ends` $ends^)?
    (`limits` $limits^)? (`flat` $flat^)? (`sinks` $sinks^)? `zeroed` $zeroed
    `outs` `(` $output `)` $region attr-dict `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getOutputMutable(); }
  }];
  let hasRegionVerifier = 1;
}

def NN_ScoreOp : NN_Op<"score", [Pure, Terminator, HasParent<"AttentionOp">]> {
  let summary = "Ends the body of an `nn.attention`";
  let arguments = (ins AnyFloat:$score);
  let assemblyFormat = "$score attr-dict `:` type($score)";
}
