#pragma once

#include <memory>

#include "ir/model.h"

namespace onnxsmith {

// A node whose operator the runtime lacks is taken out of both models. What it reads becomes outputs, which are
// compared, and its results become inputs, which are drawn. That shows the two equal if the node is the same in both.

// Those of the main graph that hold no subgraph.
std::vector<const Node*> unknown_nodes_in(const Graph& graph);

// A result that declares no type is taken to be like the node's first operand. Null if no other node would be left.
std::unique_ptr<Model> without_unknown_nodes(const Model& original);
// Takes the same nodes out of another model. False if it does not have them all, unchanged.
bool remove_same_nodes(Model& model, const Graph& original, const Graph& opened_original);

}  // namespace onnxsmith
