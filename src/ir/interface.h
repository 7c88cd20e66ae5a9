#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

// The inputs of the main graph, as flags and sample files name them. `source` says which did, for messages.
namespace onnxsmith {

// Those that have no default.
std::vector<const Value*> required_inputs(const Graph& graph);

// The symbols whose name one input gives to two of its dims. Exporters do that to dims that differ.
std::set<std::uint32_t> ambiguous_symbols(const Graph& graph);
const Value* find_input(const Graph& graph, std::string_view name);

// Throws a usage error, which lists the nearest names, if there is no such input.
const Value& input_named(const Graph& graph, const std::string& name, std::string_view source);

// Throws a usage error if the input cannot have this shape.
void check_shape_fits(const Value& input, const Ints& shape, std::string_view source);

}  // namespace onnxsmith
