#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace onnxsmith {

// Data for some or all of a model's inputs, by name.
using GivenInputs = std::map<std::string, Tensor>;

// The inputs of the main graph that have no default.
std::vector<const Value*> required_inputs(const Graph& graph);

// Throws a usage error, which lists the nearest names, if there is no such input.
const Value& input_named(const Graph& graph, const std::string& name, std::string_view source);

// Throws a usage error if the input cannot have this shape.
void check_sample_shape(const Value& input, const Ints& shape, std::string_view source);

// One sample for each .npz file and test_data_set folder, and one for each run of .npy files that feed different
// inputs. Numbers are converted to the input's type. Throws usage and input errors.
std::vector<GivenInputs> read_sample_files(const std::vector<std::filesystem::path>& paths, const Graph& graph);

}  // namespace onnxsmith
