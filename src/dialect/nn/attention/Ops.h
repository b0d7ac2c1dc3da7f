// nn.attention. Ops.td describes it.
#pragma once

#include "dialect/nn/Ops.h"

#include "dialect/nn/attention/Enums.h.inc"
#define GET_OP_CLASSES
#include "dialect/nn/attention/Ops.h.inc"
