#pragma once

#include <filesystem>
#include <vector>

#include "cli/arguments.h"

namespace onnxsmith::cli {

struct Task {
  std::filesystem::path input;
  std::filesystem::path output;  // empty for the default
};

struct Batch {
  std::vector<Task> tasks;
  bool is_single = false;  // one file was named, so -o is a file
};

// The models in a folder and its subfolders, sorted, but for those in `output_folder`.
std::vector<std::filesystem::path> models_in(const std::filesystem::path& folder,
                                             const std::filesystem::path& output_folder = {});

// Expands folders, and gives each model its place in the output folder. No two tasks write one file, and none writes
// another's input: that is a usage error.
Batch plan_batch(const OptimizeCommand& command);

}  // namespace onnxsmith::cli
