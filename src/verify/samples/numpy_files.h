#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensor/tensor.h"

// NumPy's array files. What is malformed or unsupported throws std::invalid_argument, with the reason.
namespace onnxsmith {

Tensor parse_npy(std::string_view bytes);

// The arrays, by name, in the archive's order.
std::vector<std::pair<std::string, Tensor>> parse_npz(std::string_view bytes);

}  // namespace onnxsmith
