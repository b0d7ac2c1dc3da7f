// A tensor's elements as numbers, whatever their type.
#pragma once

#include "lib/tensorio/Tensor.h"

#include <functional>
#include <random>

namespace stickle::tensorio {

/// One number for each element, or two for a complex one. It means nothing for strings.
std::vector<double> toNumbers(const Tensor &tensor);

/// Sizes the data, and fills it with floats near 1 in magnitude, or with zeros and ones, which are
/// safe as indices and masks. Strings get a few digits.
void fillAtRandom(Tensor &tensor, std::mt19937_64 &random);

/// Sizes the data of a tensor of integers or bools, and fills it with what each position gives.
void fillWithIntegers(Tensor &tensor, const std::function<int64_t(int64_t position)> &numberAt);

} // namespace stickle::tensorio
