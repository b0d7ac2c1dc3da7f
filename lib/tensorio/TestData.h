// ONNX's test data: folders test_data_set_N, of files input_N.pb and output_N.pb.
#pragma once

#include "lib/tensorio/Port.h"

namespace stickle::tensorio {

/// `folder` if it is a data set, and otherwise the data sets in it, in order.
std::vector<std::string> findDataSets(const std::string &folder);

/// The tensors in `stem`_0.pb, `stem`_1.pb and so on. Unless all of `ports` are tensors, each file
/// is read as the port in its place, and gives that port's parts.
std::vector<Tensor> readDataSet(const std::string &folder, const std::string &stem, Ports ports);

Tensor parseTensorProto(std::string_view file);
std::vector<Tensor> parsePortProto(std::string_view file, const Port &port);

} // namespace stickle::tensorio
