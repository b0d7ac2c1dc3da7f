// ONNX's test data: folders test_data_set_N, of TensorProto files input_N.pb and output_N.pb.
#pragma once

#include "lib/tensorio/Tensor.h"

namespace stickle::tensorio {

/// `folder` if it is a data set, and otherwise the data sets in it, in order.
std::vector<std::string> findDataSets(const std::string &folder);

/// The tensors `stem`_0.pb, `stem`_1.pb and so on.
std::vector<Tensor> readDataSet(const std::string &folder, const std::string &stem);

Tensor parseTensorProto(std::string_view file);

} // namespace stickle::tensorio
