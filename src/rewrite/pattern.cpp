#include "rewrite/pattern.h"

#include <algorithm>

#include "base/text.h"
#include "ops/traits.h"
#include "tensor/identity.h"

namespace onnxsmith {

namespace {

// Every way of swapping operands is tried, which a contrived pattern could make endless.
constexpr int kMostSteps = 10'000;
// The search takes two levels of the stack for each operand in the pattern.
constexpr int kDeepest = 4'000;

bool remaining_operands_match(const Node& node, std::span<const Pattern> operands, bool is_swapped, Match& match,
                              Pattern::Rest rest) {
  if (operands.empty()) return rest();
  const size_t last = operands.size() - 1;
  return operands[last].matches(node.optional_input(is_swapped ? 1 - last : last), match, [&] {
    return remaining_operands_match(node, operands.first(last), is_swapped, match, rest);
  });
}

}  // namespace

const Value* Match::find(const Capture& capture) const { return find(capture.key()); }

const Value* Match::find(const CaptureKey& key) const {
  const auto found = std::ranges::find(values_, key.get(), &decltype(values_)::value_type::first);
  return found != values_.end() ? found->second : nullptr;
}

bool Match::holds(const Node& node) const { return std::ranges::find(nodes_, &node) != nodes_.end(); }

std::int64_t Match::node_count() const {
  std::vector<const Node*> distinct = nodes_;
  std::ranges::sort(distinct, {}, &Node::id);
  return std::unique(distinct.begin(), distinct.end()) - distinct.begin();
}

bool Match::is_self_contained() const {
  return std::all_of(nodes_.begin() + 1, nodes_.end(), [&](const Node* node) {
    return std::ranges::all_of(node->output().uses(), [&](const Use& use) { return holds(*use.node); });
  });
}

bool Match::has_only_scalar_constants() const {
  return std::ranges::all_of(nodes_, [](const Node* node) {
    return std::ranges::none_of(node->inputs(), [](const Value* input) {
      return input != nullptr && input->constant() != nullptr && input->rank() > 0;
    });
  });
}

bool Match::bind_variable(const std::string& name, std::optional<Attribute> attribute) {
  const auto bound = std::ranges::find(variables_, name, &Variables::value_type::first);
  if (bound == variables_.end()) {
    variables_.emplace_back(name, std::move(attribute));
    return true;
  }
  if (bound->second && attribute) return same_value(*bound->second, *attribute);
  return !bound->second && !attribute;
}

bool Match::miss(std::string reason) {
  const size_t progress = values_.size() + nodes_.size() + constants_;
  if (nearest_miss_.empty() || progress > progress_at_miss_) {
    nearest_miss_ = std::move(reason);
    progress_at_miss_ = progress;
  }
  return false;
}

bool Match::step() { return ++steps_ <= kMostSteps || miss("the pattern can be read in too many ways"); }

bool Match::tentatively(absl::FunctionRef<bool()> attempt) {
  const size_t nodes = nodes_.size();
  const size_t values = values_.size();
  const size_t variables = variables_.size();
  const size_t constants = constants_;
  ++depth_;
  const bool has_matched = depth_ <= kDeepest ? attempt() : miss("the pattern is too large");
  --depth_;
  if (has_matched) return true;
  nodes_.resize(nodes);
  values_.resize(values);
  variables_.resize(variables);
  constants_ = constants;
  return false;
}

bool Pattern::matches(const Value* value, Match& match, Rest rest) const {
  if (value != nullptr && test_) return match.tentatively([&] { return (*test_)(*value, match, rest); });
  if (value == nullptr && !test_) return rest();
  return match.miss("an optional input is given on one side only");
}

std::optional<Match> Pattern::match(const Node& root) const {
  Match found;
  if (!matches(root.optional_output(0), found, [] { return true; })) return std::nullopt;
  return found;
}

bool operands_match(const Node& node, std::span<const Pattern> operands, Match& match, Pattern::Rest rest) {
  if (match.step() && remaining_operands_match(node, operands, false, match, rest)) return true;
  return operands.size() == 2 && is_commutative(node) && match.step() &&
         remaining_operands_match(node, operands, true, match, rest);
}

Pattern any_value() {
  return Pattern([](const Value&, Match&, Pattern::Rest rest) { return rest(); });
}

Capture::Capture(CaptureKey key, Pattern inner, std::string name)
    : Pattern([key, inner = std::move(inner), name = std::move(name)](const Value& value, Match& match, Rest rest) {
        const Value* bound = match.find(key);
        if (bound == &value) return rest();
        if (bound != nullptr) return !name.empty() && match.miss(quote(name) + " would stand for two values");
        match.bind(key, value);
        return inner.matches(&value, match, rest);
      }),
      key_(std::move(key)) {}

}  // namespace onnxsmith
