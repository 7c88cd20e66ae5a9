#pragma once

#include <filesystem>
#include <vector>

#include "format/read.h"
#include "onnxsmith/options.h"
#include "rewrite/context.h"
#include "targets/target.h"

namespace onnxsmith {

// What a target may ask about the file that was read, or about the one that would be written.
FileFacts file_facts(const std::filesystem::path& path, const LoadedModel& loaded);
FileFacts file_facts(Model& result);

// Adds what the target dislikes to the findings. It inlines the model's functions, so it comes after all other work.
TargetSummary assess(Context& context, const NamedTarget& target, const FileFacts& file,
                     std::vector<Finding>& findings);

// Of a declared model. Its size is left at 0.
ModelSummary summarize_result(Model& model, const NamedTarget& target, const OptimizeOptions& options);

}  // namespace onnxsmith
