#include "driver/assess.h"

#include "analysis/figures.h"
#include "analysis/summary.h"
#include "format/encode.h"
#include "format/text_parser.h"
#include "platform/mapped_file.h"
#include "targets/assessment.h"
#include "transforms/simplify/inline_functions.h"

namespace onnxsmith {

FileFacts file_facts(const std::filesystem::path& path, const LoadedModel& loaded) {
  std::uint64_t largest = std::filesystem::file_size(path);
  for (const std::filesystem::path& data : loaded.data_files)
    largest = std::max<std::uint64_t>(largest, std::filesystem::file_size(data));
  const auto read = [path, is_text = loaded.encoding == Encoding::text] {
    const MappedFile file(path);
    return is_text ? text_to_binary(file.bytes()) : std::string(file.bytes());
  };
  return {loaded.notes.twin_branches, loaded.bytes, largest, read};
}

FileFacts file_facts(Model& result) {
  const auto encoded = std::make_shared<EncodedModel>(encode_model(result));
  return {{}, encoded->message.size(), encoded->message.size(), [encoded] { return encoded->message.to_string(); }};
}

TargetSummary assess(Context& context, const NamedTarget& target, const FileFacts& file,
                     std::vector<Finding>& findings) {
  target.target->examine_model(context.model, file, findings);
  inline_all_functions(context);
  return assess_nodes(context.model, target, findings);
}

ModelSummary summarize_result(Model& model, const NamedTarget& target, const OptimizeOptions& options) {
  ModelSummary summary = summarize(model, 0);
  if (options.minimize == Minimize::memory)
    summary.intermediate_bytes = figures_of(model.graph()).intermediate_bytes.value;
  if (const Scorer* scorer = target.scorer()) summary.neurogolf = scorer->score(model, file_facts(model)).score;
  return summary;
}

}  // namespace onnxsmith
