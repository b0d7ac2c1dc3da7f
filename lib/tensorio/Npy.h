// NumPy's files: .npy for one array, and .npz, a zip archive of those. Bad data is a Failure.
//
// NumPy saves ml_dtypes' arrays as nameless elements of one or two bytes. Those are read with
// kRawTypes, and get their meaning from the model's input.
#pragma once

#include "lib/tensorio/Tensor.h"

namespace stickle::tensorio {

inline constexpr ElementType kRawTypes[] = {{STICKLE_UINT8, "void8", "", NumberKind::Raw, 8},
                                            {STICKLE_UINT16, "void16", "", NumberKind::Raw, 16}};

/// Reads format versions 1 to 3, in either byte order, and in C or Fortran order.
Tensor parseNpy(std::string_view file);
std::string formatNpy(const Tensor &tensor);

bool isNpz(std::string_view file);
std::vector<Tensor> parseNpz(std::string_view file);
std::string formatNpz(const std::vector<Tensor> &tensors);

} // namespace stickle::tensorio
