#include "rewrite/apply_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>

#include "base/fail.h"
#include "base/text.h"
#include "ir/sort.h"
#include "rewrite/prune.h"
#include "rewrite/rewriter.h"

namespace onnxsmith {
namespace {

// No sound set of rules comes near this; a pair that undoes each other is stopped by it.
constexpr size_t kRewritesPerNode = 50;

class Worklist {
 public:
  // A node that is already waiting keeps its place.
  void add(Node& node, bool is_urgent) {
    if (node.id() >= is_waiting_.size()) is_waiting_.resize(node.id() * size_t{2} + 1);
    if (node.is_result() || is_waiting_[node.id()]) return;
    is_waiting_[node.id()] = true;
    if (is_urgent) {
      nodes_.push_front(&node);
    } else {
      nodes_.push_back(&node);
    }
  }

  Node* take() {
    if (nodes_.empty()) return nullptr;
    Node* node = nodes_.front();
    nodes_.pop_front();
    is_waiting_[node->id()] = false;
    return node;
  }

  size_t size() const { return nodes_.size(); }

 private:
  std::deque<Node*> nodes_;
  std::vector<bool> is_waiting_;
};

// The user's, that is. For the others, stopping is enough.
void refuse_looping_rules(const Journal& journal) {
  std::vector<std::string> names;
  for (const Journal::Step& step : std::span(journal.steps()).last(kRewritesPerNode)) {
    if (step.rule->is_users && std::ranges::count(names, quote(step.rule->name)) == 0)
      names.push_back(quote(step.rule->name));
  }
  if (names.empty()) return;
  fail_usage(
      "{} {} would apply for ever: a replacement keeps matching a pattern\nNothing was written. Change the "
      "replacement, or add a condition to the pattern.",
      names.size() > 1 ? "the rules" : "the rule", join(names, " and "));
}

}  // namespace

void apply_rules(Context& context, std::span<const Rule> rules) {
  std::array<std::vector<const Rule*>, kOpCount> rules_by_root;
  for (const Rule& rule : rules) {
    if (!context.journal.is_enabled(rule.info)) continue;
    for (const Op root : rule.roots) rules_by_root[static_cast<size_t>(root)].push_back(&rule);
  }
  Worklist worklist;
  for_each_node(context.model, [&](Node& node) { worklist.add(node, false); });

  const size_t first_step = context.journal.steps().size();
  const size_t last_step = first_step + kRewritesPerNode * (worklist.size() + 1);
  Rewriter rewriter(context);
  while (Node* node = worklist.take()) {
    if (node->is_erased() || is_dead(*node)) continue;
    for (const Rule* rule : rules_by_root[static_cast<size_t>(node->op)]) {
      const Outcome outcome = rewriter.attempt(*rule, *node);
      if (outcome == Outcome::declined && context.on_decline) context.on_decline(*rule, *node, rewriter.last_decline());
      if (outcome != Outcome::applied) continue;
      const std::vector<Node*>& touched = rewriter.touched();
      for (auto next = touched.rbegin(); next != touched.rend(); ++next) worklist.add(**next, true);
      break;
    }
    if (context.journal.steps().size() > last_step) {
      refuse_looping_rules(context.journal);
      context.journal.warn(
          fmt::format("rewriting was stopped, because {} keeps applying", context.journal.steps().back().rule->name));
      break;
    }
  }
  if (context.journal.steps().size() > first_step) sort_nodes(context.model);
}

}  // namespace onnxsmith
