#pragma once

#include <functional>

#include "ir/model.h"

namespace onnxsmith {

// Moves the main graph, with its subgraphs, from some float types to another. It is valid by construction: the type
// of every input and output of a node follows from the operator's schema, and there is one Cast for each value, type
// and scope that needs one. Unknown operators and calls of functions keep their types.
struct Retyping {
  std::function<bool(DType)> is_source;
  DType target;
  // Of the nodes for which can_retype() holds.
  std::function<bool(const Node&)> converts;
  bool converts_interface = false;
  // For simulation: every value that loses a 16-bit type is still rounded to it, by a pair of Casts.
  bool keeps_rounding = false;
  // Every weight stays as it is stored, behind a Cast.
  bool keeps_weights = false;
};

// Whether the node has values of a source type, and its schema lets it work in the target type.
bool can_retype(const Node& node, const Retyping& how);

// The model must be sorted and inferred, and must be inferred again afterwards.
void retype(Model& model, const Retyping& how);

// Gives a type to the outputs of unknown operators whose readers show it, as the other operand of an Add does.
void deduce_unknown_types(Node& reader);

// The float type of a tensor, or of the tensors in a sequence or an optional.
DType element_type(const Type& type);

// Whether the node works alike on an input of any type, and so never needs a Cast before it.
bool reads_any_type(const Node& node);

}  // namespace onnxsmith
