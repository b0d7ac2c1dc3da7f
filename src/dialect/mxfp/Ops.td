// TOSA's extension `mxfp_conv`, which is newer than MLIR 22. Its one op joins upstream's dialect.
include "mlir/Dialect/Tosa/IR/TosaTypesBase.td"

class Mxfp_Tensor<Type element, int rank>
    : AnyTypeOf<[UnrankedTensorOf<[element]>, TensorRankOf<[element], [rank]>]>;

def Mxfp_Conv2DBlockScaledOp : Op<Tosa_Dialect, "conv2d_block_scaled", [Pure]> {
  let cppNamespace = "::stickle::mxfp";
  let summary = "A convolution in which each block of channels has a power of two as its scale";
  let description = [{
    The input is [N, H, W, C] and the weights are [filters, KH, KW, C]. Their scales have
    C / `block_size` as the last size. The bias has one element for each filter, or one for all.
    `pad` is (top, bottom, left, right). Sizes are checked on import, where all of them are known.
  }];
  let arguments = (ins
      Mxfp_Tensor<Tosa_MXFPNumber, 4>:$input_data, Mxfp_Tensor<Tosa_MXFPScaleNumber, 4>:$input_scale,
      Mxfp_Tensor<Tosa_MXFPNumber, 4>:$weight_data, Mxfp_Tensor<Tosa_MXFPScaleNumber, 4>:$weight_scale,
      Mxfp_Tensor<F32, 1>:$bias, Rank4TosaShape:$pad, Rank2TosaShape:$stride,
      Rank2TosaShape:$dilation, Tosa_BlockSizeAttr:$block_size);
  let results = (outs Mxfp_Tensor<F32, 4>:$output);
  let hasCustomAssemblyFormat = 1;
}
