#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/model.h"
#include "rewrite/rule_info.h"

namespace onnxsmith {

// Which rewrites a run may make.
struct RuleFilter {
  std::set<std::string, std::less<>> disabled;
  // These two replay a run in part, to find and to leave out a faulty rewrite. Neither holds back a repair.
  std::set<std::pair<std::string, std::string>> withdrawn;  // by rule and subject
  size_t step_limit = SIZE_MAX;
};

// Every rewrite asks the journal first and reports to it afterwards. The report is made from it.
class Journal {
 public:
  struct Step {
    const RuleInfo* rule;
    std::string subject;  // the name of a node or a value
    std::int64_t bytes_saved;
    Fidelity fidelity;  // the rule's own, unless this step was proved exact
  };

  // A fusion that needs a higher opset.
  struct Missed {
    Op op;
    std::int64_t opset;
    std::int64_t nodes_saved;
  };

  Journal(const Model& model, RuleFilter filter) : model_(&model), filter_(std::move(filter)) {}
  // For a clone of the other's model.
  Journal(const Model& clone, const Journal& other) : Journal(other) { model_ = &clone; }

  bool is_enabled(const RuleInfo& rule) const { return rule.required || !filter_.disabled.contains(rule.name); }
  void set_filter(RuleFilter filter) { filter_ = std::move(filter); }
  bool allows(const RuleInfo& rule, std::string_view subject) const;
  void record(const RuleInfo& rule, std::string subject, std::int64_t bytes_saved = 0, bool is_proved_exact = false);

  // Calls `change` and records it, if it is allowed.
  template <class Change>
  bool perform(const RuleInfo& rule, std::string subject, Change change) {
    if (!allows(rule, subject)) return false;
    const std::int64_t before = model_->growth();
    change();
    record(rule, std::move(subject), before - model_->growth());
    return true;
  }

  void warn(std::string warning);
  void note_missed(const Node& root, Missed missed) { missed_[root.id()] = missed; }
  // Those whose nodes are still there.
  std::vector<Missed> missed() const;

  const std::vector<Step>& steps() const { return steps_; }
  // The first few, and a count of the rest.
  std::vector<std::string> warnings() const;
  // One for each rule that acted, in the order of first use.
  std::vector<Change> changes() const;

 private:
  Journal(const Journal&) = default;

  const Model* model_;
  RuleFilter filter_;
  std::vector<Step> steps_;
  size_t withdrawable_steps_ = 0;
  std::vector<std::string> warnings_;
  std::set<std::string> known_warnings_;
  std::map<std::uint32_t, Missed> missed_;  // by the id of the root
};

}  // namespace onnxsmith
