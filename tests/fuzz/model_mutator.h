#pragma once

#include <string>
#include <string_view>

namespace onnxsmith::fuzz {

// The model with a few operators, edges, attributes, shapes or constants changed, so that most results get past the
// reader. Empty if the bytes are no model.
std::string mutated_model(std::string_view bytes, unsigned seed);

}  // namespace onnxsmith::fuzz
