#pragma once

#include <filesystem>
#include <span>

#include "format/read.h"
#include "infer/inferrer.h"
#include "onnxsmith/options.h"
#include "transforms/simplify/fold.h"
#include "precision/plan.h"
#include "rewrite/apply_rules.h"
#include "targets/neurogolf.h"
#include "verify/verifier.h"

namespace onnxsmith {

FileFacts file_facts(const std::filesystem::path& path, const LoadedModel& loaded);

// One model on its way through the phases. The same file, options and filter give the same result.
class Workpiece {
 public:
  // Reads, fixes dims and repairs. Throws input and usage errors.
  Workpiece(const std::filesystem::path& input, const OptimizeOptions& options, RuleFilter filter)
      : Workpiece(input, read_model(input), options, std::move(filter)) {}
  Workpiece(std::filesystem::path input, LoadedModel loaded, OptimizeOptions options, RuleFilter filter);

  // In place of transforming it: readies the model to be the one that results are held to.
  Verifier::Original as_reference();

  // The phases from edit to share. The user's rules must come first, and the others in the order of their phases.
  void transform(std::span<const Rule> rules, const DeclineListener& on_decline = {});
  // Plans the precision phase, if that has not been done.
  PrecisionChange& precision_change();
  void convert_precision(const MeasuredReasons& measured) { regions_ = precision_change().apply(measured); }
  // Brings the declarations up to date, for writing.
  void finish();
  // After finish(), since it hides weights and names from all other work: minimizes the size, and renames.
  void conclude();
  Candidate as_candidate(std::filesystem::path path) const { return {model(), std::move(path), renamed_, batch_axes_}; }

  void inline_functions();
  // Both add what the target dislikes, in the file as it was read and in the finished model.
  TargetSummary assess(const FileFacts& file, std::vector<Finding>& findings);
  TargetSummary assess_result(std::vector<Finding>& findings) { return assess(result_facts(), findings); }
  // Without its size.
  ModelSummary summarize_result();

  Model& model() const { return *loaded_.model; }
  const OptimizeOptions& options() const { return options_; }
  const std::vector<Contradiction>& contradictions() const { return inferrer_.contradictions(); }
  const std::vector<KeptRegion>& regions() const { return regions_; }
  const LoadedModel& source() const { return loaded_; }
  const ModelSummary& before() const { return before_; }
  const Journal& journal() const { return journal_; }

 private:
  bool is_golf() const { return target_.name == kNeuroGolf; }
  FileFacts result_facts();
  void edit();
  void apply_users_rules(std::span<const Rule> rules, const DeclineListener& on_decline);
  void rewrite_within(const Constraints* constraints, std::span<const Rule> rules, const DeclineListener& on_decline);
  void minimize_memory(std::span<const Rule> rules, const DeclineListener& on_decline);

  std::filesystem::path input_;
  OptimizeOptions options_;
  NamedTarget target_;
  LoadedModel loaded_;
  ModelSummary before_;
  Inferrer inferrer_;
  Journal journal_;
  ConstantFolder folder_;
  std::map<std::string, StrictValue> scored_values_;  // of the input, as the NeuroGolf scorer sees them
  std::map<std::string, std::string> new_names_;
  Renaming renamed_;
  std::map<std::string, std::int64_t> batch_axes_;
  std::optional<PrecisionChange> precision_change_;
  std::vector<KeptRegion> regions_;
};

}  // namespace onnxsmith
