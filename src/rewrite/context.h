#pragma once

#include <map>
#include <memory>
#include <set>

#include "infer/inferrer.h"
#include "ir/renaming.h"
#include "rewrite/constraints.h"
#include "rewrite/journal.h"
#include "rewrite/rule.h"

namespace onnxsmith {

// What may be fused into operators of com.microsoft, where the opset or the target lacks the standard's.
enum class RuntimeFusions { none, unmasked, all };

// One model while it is being rewritten, with all that a pass needs. It knows nothing of options, files or reports.
class Context {
  std::unique_ptr<Model> owned_;  // of a clone

 public:
  // The model must outlive this.
  explicit Context(Model& borrowed, RuleFilter filter = {})
      : model(borrowed), inferrer(model), journal(model, std::move(filter)) {}

  // An independent copy, on which the same passes give the same bytes. It has no listener.
  std::unique_ptr<Context> clone() const { return std::unique_ptr<Context>(new Context(*this)); }

  Model& model;
  Inferrer inferrer;
  Journal journal;

  // Those of the target, or of the opset that the model is being lowered to. Null where there are none.
  const Constraints* constraints = nullptr;
  // The user's rules remove these, so no simplification may make them.
  std::set<Op> unwanted_operators;
  // By type. The target gives each copy of these a meaning of its own.
  std::set<std::string> unmerged_operators;
  RuntimeFusions runtime_fusions = RuntimeFusions::none;
  DeclineListener on_decline;
  // Whether the graph is checked after each pass.
  bool checks_passes = false;

  // These three say how the model's values now correspond to those of the input, as Candidate describes.
  Renaming renamed;
  std::map<std::string, std::int64_t> batch_axes;
  bool has_narrowed_doubles = false;

 private:
  Context(const Context& other);
};

}  // namespace onnxsmith
