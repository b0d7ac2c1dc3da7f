// The parts of the operator table, one for each file in this folder.
#pragma once

#include "import/onnx/Operators.h"

namespace stickle::onnx {

using OperatorTable = std::initializer_list<Operator>;

extern const OperatorTable kAttentionOperators;
extern const OperatorTable kControlFlowOperators;
extern const OperatorTable kConversionOperators;
extern const OperatorTable kConvolutionOperators;
extern const OperatorTable kDeprecatedOperators;
extern const OperatorTable kElementwiseOperators;
extern const OperatorTable kEncoderOperators;
extern const OperatorTable kGgufOperators;
extern const OperatorTable kGroupedProductOperators;
extern const OperatorTable kIndexingOperators;
extern const OperatorTable kLinearModelOperators;
extern const OperatorTable kMapOperators;
extern const OperatorTable kMicrosoftAttentionOperators;
extern const OperatorTable kMicrosoftDecoderOperators;
extern const OperatorTable kMicrosoftOperators;
extern const OperatorTable kMicrosoftPackedOperators;
extern const OperatorTable kMicrosoftQuantizedOperators;
extern const OperatorTable kMovementOperators;
extern const OperatorTable kNormalizationOperators;
extern const OperatorTable kOptimizerOperators;
extern const OperatorTable kPackingOperators;
extern const OperatorTable kPoolingOperators;
extern const OperatorTable kPreprocessingOperators;
extern const OperatorTable kProductOperators;
extern const OperatorTable kQuantizationOperators;
extern const OperatorTable kRandomOperators;
extern const OperatorTable kRecurrentOperators;
extern const OperatorTable kReductionOperators;
extern const OperatorTable kReshapingOperators;
extern const OperatorTable kResizeOperators;
extern const OperatorTable kSamplingOperators;
extern const OperatorTable kSelectionOperators;
extern const OperatorTable kSequenceOperators;
extern const OperatorTable kShapeOperators;
extern const OperatorTable kSignalOperators;
extern const OperatorTable kStringOperators;
extern const OperatorTable kSupportVectorOperators;
extern const OperatorTable kTextOperators;
extern const OperatorTable kTreeOperators;

constexpr const OperatorTable *kOperatorTables[] = {
    &kAttentionOperators,
    &kControlFlowOperators,
    &kConversionOperators,
    &kConvolutionOperators,
    &kDeprecatedOperators,
    &kElementwiseOperators,
    &kEncoderOperators,
    &kGgufOperators,
    &kGroupedProductOperators,
    &kIndexingOperators,
    &kLinearModelOperators,
    &kMapOperators,
    &kMicrosoftAttentionOperators,
    &kMicrosoftDecoderOperators,
    &kMicrosoftOperators,
    &kMicrosoftPackedOperators,
    &kMicrosoftQuantizedOperators,
    &kMovementOperators,
    &kNormalizationOperators,
    &kOptimizerOperators,
    &kPackingOperators,
    &kPoolingOperators,
    &kPreprocessingOperators,
    &kProductOperators,
    &kQuantizationOperators,
    &kRandomOperators,
    &kRecurrentOperators,
    &kReductionOperators,
    &kReshapingOperators,
    &kResizeOperators,
    &kSamplingOperators,
    &kSelectionOperators,
    &kSequenceOperators,
    &kShapeOperators,
    &kSignalOperators,
    &kStringOperators,
    &kSupportVectorOperators,
    &kTextOperators,
    &kTreeOperators,
};

} // namespace stickle::onnx
