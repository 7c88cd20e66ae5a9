#pragma once

#include "precision/kept_nodes.h"

namespace onnxsmith {

// Keeps, as whole regions, what a 16-bit type breaks whatever the samples show. The model must be sorted and inferred.
void keep_hazards(Graph& graph, DType half, bool sums_in_half, KeptNodes& kept);

// Keeps the light nodes that compute a value, back to the nearest layers.
void keep_before(const Value* start, std::string_view reason, KeptNodes& kept);

// Whether its result is of ordinary size, whatever its input's is.
bool bounds_result(const Node& node);

// Whether the node multiplies matrices or convolves, which is where 16 bits pay.
bool is_heavy(const Node& node);
// Whether it only moves elements, and so rounds nothing.
bool only_moves(const Node& node);

// Of the finite elements of a float32 tensor.
float largest_magnitude(const Tensor& tensor);
// Whether a constant survives the type: nothing overflows, and not all of it is subnormal.
bool fits_half(float largest, DType half);

}  // namespace onnxsmith
