// The parts of the operator table, one for each file in this folder.
#pragma once

#include "import/onnx/Operators.h"

namespace stickle::onnx {

ArrayRef<Operator> attentionOperators();
ArrayRef<Operator> controlFlowOperators();
ArrayRef<Operator> conversionOperators();
ArrayRef<Operator> convolutionOperators();
ArrayRef<Operator> elementwiseOperators();
ArrayRef<Operator> indexingOperators();
ArrayRef<Operator> microsoftOperators();
ArrayRef<Operator> microsoftQuantizedOperators();
ArrayRef<Operator> movementOperators();
ArrayRef<Operator> normalizationOperators();
ArrayRef<Operator> optimizerOperators();
ArrayRef<Operator> poolingOperators();
ArrayRef<Operator> productOperators();
ArrayRef<Operator> quantizationOperators();
ArrayRef<Operator> randomOperators();
ArrayRef<Operator> recurrentOperators();
ArrayRef<Operator> reductionOperators();
ArrayRef<Operator> resizeOperators();
ArrayRef<Operator> deprecatedOperators();
ArrayRef<Operator> samplingOperators();
ArrayRef<Operator> selectionOperators();
ArrayRef<Operator> sequenceOperators();
ArrayRef<Operator> shapeOperators();
ArrayRef<Operator> signalOperators();
ArrayRef<Operator> textOperators();

constexpr ArrayRef<Operator> (*kOperatorTables[])() = {
    attentionOperators,   controlFlowOperators,   conversionOperators, convolutionOperators,
    elementwiseOperators, indexingOperators,      microsoftOperators,  microsoftQuantizedOperators,
    movementOperators,    normalizationOperators, optimizerOperators,  poolingOperators,
    productOperators,     quantizationOperators,  randomOperators,     recurrentOperators,
    reductionOperators,   resizeOperators,        deprecatedOperators, samplingOperators,
    selectionOperators,   sequenceOperators,      shapeOperators,      signalOperators,
    textOperators,
};

} // namespace stickle::onnx
