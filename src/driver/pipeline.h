#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "driver/input.h"
#include "precision/plan.h"
#include "rewrite/pass.h"
#include "rewrite/rule.h"
#include "transforms/simplify/fold.h"

namespace onnxsmith {

// The stretches of the pipeline. Between two of them, a model may be cloned, measured or verified.
enum class Stage {
  repair,     // makes the model valid, sorted and inferred
  transform,  // all rewriting that keeps the float types
  convert,    // changes the precision
  declare,    // brings the declarations up to date, after which the model can be written
  conclude,   // hides weights and names, so nothing may follow it
};

// All passes in their order, with those chosen that the options ask for. The same input, options and rule filter give
// the same bytes. It remembers what it has folded and planned, so it serves one model and the clones made of it.
class Pipeline {
 public:
  // The arguments must outlive this. Of the rules, the user's come first, and the others in the order of their phases.
  // Without an engine, only the constants that onnxsmith can compute itself are folded.
  Pipeline(const Input& input, const OptimizeOptions& options, std::span<const Rule> rules = {},
           std::unique_ptr<Engine> engine = nullptr);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  void run(Stage stage, Context& context);
  // Those of every pass, chosen or not.
  std::vector<const RuleInfo*> rewrites() const;

  // For a transformed model. The convert stage calls it, unless calibration has.
  const PrecisionPlan& plan_precision(Context& context);
  // What calibration has found, for the next convert stage.
  void keep_in_float32(MeasuredReasons reasons) { measured_ = std::move(reasons); }
  // Of the last convert stage.
  const std::vector<KeptRegion>& kept_regions() const { return kept_regions_; }

 private:
  struct Entry {
    Stage stage;
    bool is_chosen;
    Pass pass;
  };

  void add(Stage stage, Pass pass) { add_if(true, stage, std::move(pass)); }
  void add_if(bool is_chosen, Stage stage, Pass pass) { entries_.push_back({stage, is_chosen, std::move(pass)}); }
  void add_repairs();
  void add_edits();
  void add_rewriting(std::span<const Rule> users_rules, std::span<const Rule> builtin);
  void add_endings();

  const Input& input_;
  const OptimizeOptions& options_;
  std::vector<Entry> entries_;
  ConstantFolder folder_;
  std::map<std::string, std::string> new_names_;
  std::optional<PrecisionPlan> precision_plan_;
  MeasuredReasons measured_;
  std::vector<KeptRegion> kept_regions_;
};

// The engine that folds what onnxsmith cannot compute itself. It starts only if it is needed.
std::unique_ptr<Engine> folding_engine(const OptimizeOptions& options);

}  // namespace onnxsmith
