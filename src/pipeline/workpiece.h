#pragma once

#include <filesystem>
#include <span>

#include "format/read.h"
#include "infer/inferrer.h"
#include "onnxsmith/options.h"
#include "passes/fold.h"
#include "passes/precision.h"
#include "rewrite/engine.h"
#include "rewrite/journal.h"
#include "targets/target.h"

namespace onnxsmith {

// One model on its way through the phases. The same file, options and permissions give the same result.
class Workpiece {
 public:
  // Reads, fixes dims and repairs. Throws input and usage errors.
  Workpiece(const std::filesystem::path& input, const OptimizeOptions& options, Permissions permissions);

  // The phases from edit to share. The legalizing rules must come last.
  void transform(std::span<const Rule> rules, const DeclineListener& on_decline = {});
  // Makes the choices that the standard leaves open as the target does, so that the model can serve as the reference.
  // False if there are none.
  bool settle_open_choices();
  // Plans the precision phase, if that has not been done.
  PrecisionChange& precision_change();
  void convert_precision(const MeasuredReasons& measured) { regions_ = precision_change().apply(measured); }
  // Brings the declarations up to date, for writing.
  void finish();

  // Adds what the target dislikes. It inlines the local functions, as the target would.
  TargetSummary assess(const FileFacts& file, std::vector<Finding>& findings);

  const std::vector<Contradiction>& contradictions() const { return inferrer_.contradictions(); }
  Model& model() const { return *loaded_.model; }
  const OptimizeOptions& options() const { return options_; }
  const std::vector<KeptRegion>& regions() const { return regions_; }
  const LoadedModel& source() const { return loaded_; }
  const ModelSummary& before() const { return before_; }
  const Journal& journal() const { return journal_; }

 private:
  void rewrite_within(const Limits* limits, std::span<const Rule> rules, const DeclineListener& on_decline);

  const OptimizeOptions& options_;
  NamedTarget target_;
  LoadedModel loaded_;
  ModelSummary before_;
  Inferrer inferrer_;
  Journal journal_;
  ConstantFolder folder_;
  std::optional<PrecisionChange> precision_change_;
  std::vector<KeptRegion> regions_;
};

}  // namespace onnxsmith
