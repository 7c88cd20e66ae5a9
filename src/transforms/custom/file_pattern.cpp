#include "transforms/custom/file_pattern.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "ops/constant.h"
#include "ops/schema.h"
#include "rewrite/match.h"
#include "tensor/identity.h"

namespace onnxsmith {
namespace {

bool commutes(Op op) {
  return op == Op::Add || op == Op::Mul || op == Op::And || op == Op::Or || op == Op::Xor || op == Op::Equal ||
         op == Op::Max || op == Op::Min || op == Op::Sum;
}

// What is given, or else the default. Null if there is neither.
const Attribute* effective(const Node& node, const std::string& name) {
  if (const Attribute* given = node.attribute(name)) return given;
  const Schema::AttributeSpec* spec = node.schema != nullptr ? node.schema->attribute(name) : nullptr;
  return spec != nullptr && spec->fallback ? &*spec->fallback : nullptr;
}

// Numbers count, and not their type. One number also stands for a tensor of one element, of any rank.
bool holds_numbers(const Tensor& found, const Tensor& wanted) {
  if (!is_arithmetic(found.dtype()) || !is_arithmetic(wanted.dtype())) return identical(found, wanted);
  if (found.shape() != wanted.shape() && !(wanted.rank() == 0 && found.count() == 1)) return false;
  if (!is_float(found.dtype()))
    return is_float(wanted.dtype()) ? found.doubles() == wanted.doubles() : found.ints() == wanted.ints();
  return std::ranges::equal(found.doubles(), wanted.doubles(), [&](double a, double b) {
    return a == b || is_near(a, b, is_half(found.dtype()) ? found.dtype() : DType::float32);
  });
}

class Matcher {
 public:
  Matcher(const Graph& pattern, const Node& root) : pattern_(pattern), root_(root) {}

  Match run() {
    State start;
    if (!match_node(*root_of(pattern_), root_, start)) return {obstacle_};
    Match match;
    for (const Value* input : pattern_.inputs()) match.inputs.push_back(found_.values.at(input));
    for (const Value* output : pattern_.outputs()) match.outputs.push_back(found_.values.at(output));
    for (auto& [name, attribute] : found_.variables) {
      if (attribute) match.variables.emplace_back(*attribute).name = name;
    }
    return match;
  }

 private:
  struct State {
    std::map<const Value*, const Value*> values;
    std::map<const Node*, const Node*> nodes;
    std::map<std::string, std::optional<Attribute>> variables;
    std::vector<std::pair<const Value*, const Value*>> pending;
  };

  bool miss(const State& state, std::string what) {
    const size_t progress = state.values.size() + state.nodes.size();
    if (obstacle_.empty() || progress > progress_) {
      obstacle_ = std::move(what);
      progress_ = progress;
    }
    return false;
  }

  static bool bind(State& state, const std::string& name, const std::optional<Attribute>& attribute) {
    const auto [bound, is_new] = state.variables.try_emplace(name, attribute);
    return is_new ||
           (bound->second && attribute ? same_value(*bound->second, *attribute) : !bound->second && !attribute);
  }

  bool match_attributes(const Node& wanted, const Node& node, State& state) {
    for (const Attribute& attribute : wanted.attributes) {
      const Attribute* found = effective(node, attribute.name);
      const bool fits = !attribute.reference.empty()
                            ? bind(state, attribute.reference, found != nullptr ? std::optional(*found) : std::nullopt)
                            : found != nullptr && same_value(*found, attribute);
      if (!fits)
        return miss(state, fmt::format("the {} has another {}", printable(node.op_type), printable(attribute.name)));
    }
    for (const Attribute& attribute : node.attributes) {
      if (wanted.attribute(attribute.name) != nullptr || (node.schema != nullptr && node.schema->is_default(attribute)))
        continue;
      return miss(state, fmt::format("the {} has the attribute {}, which the pattern does not name",
                                     printable(node.op_type), quote(attribute.name)));
    }
    return true;
  }

  bool match_node(const Node& wanted, const Node& node, State& state) {
    const auto given = [](const std::vector<Value*>& values) {
      return std::find_if(values.rbegin(), values.rend(), std::identity()).base() - values.begin();
    };
    if (given(wanted.inputs()) != given(node.inputs()))
      return miss(state, fmt::format("the {} has {}", printable(node.op_type), counted(given(node.inputs()), "input")));
    if (!node.subgraphs().empty() || !match_attributes(wanted, node, state)) return miss(state, "it has a subgraph");
    state.nodes[&wanted] = &node;
    for (size_t slot = 0; slot < std::max(wanted.outputs().size(), node.outputs().size()); ++slot) {
      const Value* output = node.optional_output(slot);
      if (wanted.optional_output(slot) != nullptr ? output == nullptr : output != nullptr && !output->uses().empty())
        return miss(state, fmt::format("the {} has other outputs", printable(node.op_type)));
      if (wanted.optional_output(slot) != nullptr) state.values[&wanted.output(slot)] = output;
    }
    const std::ptrdiff_t count = given(node.inputs());
    for (int swaps = 0; swaps <= (count == 2 && commutes(node.op) ? 1 : 0); ++swaps) {
      State next = state;
      for (std::ptrdiff_t slot = 0; slot < count; ++slot)
        next.pending.emplace_back(wanted.inputs()[slot], node.inputs()[slot ^ swaps]);
      if (solve(std::move(next))) return true;
    }
    return false;
  }

  bool match_constant(const Node& wanted, const Value& value, State& state) {
    const Tensor* tensor = value.constant();
    if (tensor == nullptr) return miss(state, quote(wanted.output().name()) + " is not constant");
    state.nodes[&wanted] = value.producer();
    const Attribute& held = wanted.attributes.front();
    const std::optional<StoredTensor> literal = held.reference.empty() ? value_of_constant(wanted) : std::nullopt;
    const bool fits =
        literal ? holds_numbers(*tensor, literal->tensor) : bind(state, held.reference, Attribute("", *tensor));
    return fits || miss(state, quote(wanted.output().name()) + " holds other numbers");
  }

  bool solve(State state) {
    // Every way of swapping operands is tried, which a contrived pattern could make endless.
    if (--steps_left_ < 0) return miss(state, "the pattern can be read in too many ways");
    while (!state.pending.empty()) {
      const auto [wanted, value] = state.pending.back();
      state.pending.pop_back();
      if (wanted == nullptr || value == nullptr) {
        if (wanted == nullptr && value == nullptr) continue;
        return miss(state, "an optional input is given on one side only");
      }
      const auto [bound, is_new] = state.values.try_emplace(wanted, value);
      if (!is_new && bound->second != value) return miss(state, quote(wanted->name()) + " would stand for two values");
      const Node* maker = wanted->producer();
      if (!is_new || maker == nullptr) continue;
      if (maker->op == Op::Constant) {
        if (!match_constant(*maker, *value, state)) return false;
        continue;
      }
      const Node* node = value->producer();
      const auto slot = static_cast<size_t>(std::ranges::find(maker->outputs(), wanted) - maker->outputs().begin());
      if (node == nullptr || node->qualified_type() != maker->qualified_type() ||
          node->optional_output(slot) != value) {
        return miss(state, fmt::format("{} comes from {}, not from {}", quote(wanted->name()),
                                       node != nullptr ? printable(node->qualified_type()) : "no node",
                                       printable(maker->qualified_type())));
      }
      return match_node(*maker, *node, state);
    }
    if (!meets_conditions(state) || !is_self_contained(state)) return false;
    found_ = std::move(state);
    return true;
  }

  bool meets_conditions(const State& state) {
    std::string unmet;
    for_each_value(pattern_, [&](const Value& wanted) {
      if (!wanted.declared || !wanted.declared->type.is_tensor() || !state.values.contains(&wanted)) return;
      const Type& type = wanted.declared->type;
      const Value& value = *state.values.at(&wanted);
      const auto fits = [](const Dim& asked, const Dim& dim) { return !asked.constant() || asked == dim; };
      if (value.dtype() != type.dtype ||
          (type.shape && (value.shape() == nullptr || !std::ranges::equal(*type.shape, *value.shape(), fits))))
        unmet = quote(wanted.name()) + " is " + printable(to_string(value.type));
    });
    for (const Node& condition : pattern_.nodes()) {
      if (!is_condition(condition)) continue;
      const Value& value = *state.values.at(&condition.input(0));
      const Attribute* allowed = condition.attribute("is");
      const bool holds = condition.op_type == "Constant" ? value.constant() != nullptr
                         : condition.op_type == "Rank"
                             ? std::ranges::count(allowed->ints, value.rank().value_or(-1)) > 0
                             : std::ranges::count(allowed->strings, name_of(value.dtype())) > 0;
      if (!holds)
        unmet = quote(condition.input(0).name()) + " is " +
                (condition.op_type == "Constant" ? "not constant" : printable(to_string(value.type)));
    }
    return unmet.empty() || miss(state, unmet);
  }

  // Otherwise the pattern's nodes would stay, beside their replacement.
  bool is_self_contained(const State& state) {
    const auto is_matched = [&](const Use& use) {
      return std::ranges::any_of(state.nodes, [&](const auto& entry) { return entry.second == use.node; });
    };
    for (const Node& wanted : pattern_.nodes()) {
      for (const Value* output :
           state.nodes.contains(&wanted) && &wanted != root_of(pattern_) && wanted.op != Op::Constant
               ? wanted.outputs()
               : std::vector<Value*>()) {
        if (output != nullptr && !std::ranges::all_of(state.values.at(output)->uses(), is_matched))
          return miss(state, quote(output->name()) + " is also read outside the pattern");
      }
    }
    return true;
  }

  const Graph& pattern_;
  const Node& root_;
  State found_;
  std::string obstacle_;
  size_t progress_ = 0;
  int steps_left_ = 10'000;
};

}  // namespace

const Node* root_of(const Graph& pattern) {
  return pattern.outputs().empty() ? nullptr : pattern.outputs().front()->producer();
}

bool is_condition(const Node& node) { return node.domain == "require"; }

void check_condition(const Node& node) {
  const Attribute* allowed = node.attribute("is");
  const auto is_type = [](const std::string& name) { return dtype_from_name(name) != DType::undefined; };
  const bool is_known =
      node.op_type == "Constant"
          ? node.attributes.empty()
          : allowed != nullptr && (node.op_type == "Rank" ? !allowed->ints.empty()
                                                          : node.op_type == "Type" && !allowed->strings.empty() &&
                                                                std::ranges::all_of(allowed->strings, is_type));
  if (is_known && node.inputs().size() == 1 && node.optional_input(0) != nullptr && node.outputs().empty()) return;
  fail_input(
      "its condition require.{} is unknown or malformed\nWrite = require.Constant(x), = require.Rank<is = 4>(x) or = "
      "require.Type<is = \"float\">(x).",
      printable(node.op_type));
}

Match match_pattern(const Graph& pattern, const Node& root) { return Matcher(pattern, root).run(); }

}  // namespace onnxsmith
