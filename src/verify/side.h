#pragma once

#include <memory>

#include "verify/candidate.h"
#include "verify/runner.h"
#include "verify/samples/sample.h"

namespace onnxsmith {

// One of the two models that are compared. It takes the original's samples, and gives its results under the original's
// names, with 16-bit floats widened.
class Side {
 public:
  // The original's graph must outlive this.
  Side(Runner& runner, std::shared_ptr<const Runnable> runnable, const Graph& original, const Candidate& candidate);

  const Runnable& runnable() const { return *runnable_; }
  const Graph& graph() const { return runnable_->model().graph(); }
  const std::string& own_name(const std::string& name) const { return renamed_(name); }
  // Whether a node makes the value that the original knows by this name, or it is an output.
  bool computes(const std::string& name) const;
  // The original's outputs that it has too.
  const std::vector<std::string>& outputs() const { return outputs_; }

  // These throw RuntimeFailure if the model does not load.
  std::vector<RunResult> run(const Samples& samples) const { return run(samples, outputs_); }
  std::vector<RunResult> run(const Samples& samples, const std::vector<std::string>& names) const;
  // By the model's own names, on one sample at a time. With `only_needed`, nothing runs that the values do not need.
  std::vector<RunResult> run_own(const Samples& samples, const std::vector<std::string>& own_names,
                                 bool only_needed = false) const;
  std::vector<RunInput> inputs_for(const Samples& samples) const;
  Runner& runner() const { return *runner_; }

  Side run_by(Runner& runner) const;
  Side optimized(Optimization optimization = Optimization::graph) const;
  // With a change to a copy of the model.
  Side edited(const std::function<void(Model&)>& edit, Loading loading = Loading::in_pieces_if_large) const;
  // With these operands of its graph's nodes read from new inputs, which samples feed as fed_name(prefix, position).
  Side fed_at(std::span<const Use> operands, std::string_view prefix) const;
  static std::string fed_name(std::string_view prefix, size_t position);

 private:
  Sample before_last_step(const Sample& sample) const;
  Feeds shared_feeds(const Sample& sample) const;
  Feeds fitted(Feeds feeds) const;

  Runner* runner_;
  std::shared_ptr<const Runnable> runnable_;
  const Graph* original_;
  Renaming renamed_;
  std::map<std::string, std::int64_t> batch_axes_;
  std::vector<std::string> outputs_;
  std::set<std::string> narrowed_outputs_;  // doubles in the original
  mutable std::shared_ptr<const std::set<std::string_view>> computed_;
  Optimization optimization_ = Optimization::none;
};

std::vector<std::string> output_names(const Graph& graph);
// With 16-bit floats as float32.
RuntimeValue widened(const RuntimeValue& data);

}  // namespace onnxsmith
