#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "format/read.h"
#include "onnxsmith/options.h"
#include "rewrite/context.h"
#include "targets/target.h"

namespace onnxsmith {

// A model that has been read and repaired. Every trial, replay and reference starts from a clone of `repaired`.
struct Input {
  std::filesystem::path path;
  LoadedModel file;
  NamedTarget target;
  ModelSummary summary;                              // of the model as the file holds it
  std::map<std::string, StrictValue> scored_values;  // as the target's scorer sees them, if it has one
  std::unique_ptr<Context> repaired;                 // it works on the model in `file`
};

// Both run the repair stage, and throw input and usage errors.
Input read_input(const std::filesystem::path& path, const OptimizeOptions& options, RuleFilter filter = {});
Input repair_input(std::filesystem::path path, LoadedModel file, const OptimizeOptions& options,
                   RuleFilter filter = {});

// Throws a usage error if --dim or --input-shape has made a node unable to run.
void require_runnable_sizes(const Input& input, const OptimizeOptions& options);

}  // namespace onnxsmith
