#pragma once

#include "ir/node.h"

namespace onnxsmith {

// Of a matrix product, a convolution or a recurrent layer; 0 for other nodes. Unknown where a shape that counts is.
Dim multiply_adds(const Node& node);

// For weighing nodes against each other: dynamic dims count as 128, and without shapes each weight is used once.
double nominal_multiply_adds(const Node& node);

// How many products make each element of a layer's result, with dynamic dims counted likewise; 1 for other nodes.
std::int64_t nominal_terms(const Node& node);

// The elements of the float constants that the node reads.
double weight_elements(const Node& node);

}  // namespace onnxsmith
