#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "onnxsmith/options.h"
#include "runtime/runtime_value.h"

namespace onnxsmith {

// Data for some or all of a model's inputs, by name.
using GivenInputs = std::map<std::string, RuntimeValue>;

// One sample for each .npz file, image, WAV file and test_data_set folder, and one for each run of .npy or .pb files
// that feed different inputs. A folder may hold any of those, or folders that do. Numbers are converted to the input's
// type. Throws usage and input errors.
std::vector<GivenInputs> read_sample_files(const VerifyOptions& options, const Graph& graph);

// Whether it is something that read_sample_files() takes, and no model.
bool looks_like_sample(const std::filesystem::path& path);

}  // namespace onnxsmith
