#include "precision/islands.h"

#include <algorithm>
#include <ranges>

#include "precision/hazards.h"
#include "transforms/retype/retype.h"

namespace onnxsmith {
namespace {

bool makes_constant(const Node& node) {
  return node.op == Op::Cast || node.op == Op::ConstantOfShape || node.op == Op::Constant;
}

// Backwards: a Cast, a fill or a moved weight follows any reader that stays.
void keep_suppliers(const std::vector<const Node*>& float_nodes, bool converts_io, KeptNodes& kept) {
  for (const Node* node : std::views::reverse(float_nodes)) {
    const bool moves_weight = only_moves(*node) && node->op != Op::Gather && node->input(0).constant() != nullptr;
    if (!makes_constant(*node) && !moves_weight) continue;
    for (const Use& use : node->output().uses()) {
      if (kept.holds(*use.node)) kept.keep_like(*node, *use.node);
      if (use.node->is_result() && node->graph().is_main() && !converts_io) kept.keep(*node, kept_for::kNoGain);
    }
  }
}

// Connected nodes that are to be narrowed.
struct Island {
  Island(std::vector<const Node*> members, const KeptNodes& kept) : nodes(std::move(members)) {
    const auto is_half_side = [&](const Node* node) { return node != nullptr && !kept.holds(*node); };
    std::set<std::uint32_t> counted;
    for (const Node* node : nodes) {
      for (const Value* input : node->inputs() | std::views::filter(is_float32)) {
        if (!counted.insert(input->id()).second || reads_any_type(*node)) continue;
        if (input->constant() != nullptr) {
          growth -= static_cast<std::int64_t>(input->constant()->byte_size() / 2);
        } else if (!is_half_side(input->producer() != nullptr ? input->producer() : input->graph().owner())) {
          add_cast_of(*input);
        }
      }
      for (const Value* output : node->outputs() | std::views::filter(is_float32)) {
        const auto wants_float32 = [&](const Use& use) {
          return !is_half_side(use.node->is_result() ? use.node->graph().owner() : use.node);
        };
        if (std::ranges::any_of(output->uses(), wants_float32)) add_cast_of(*output);
      }
    }
  }

  // The name stands in the node, in its operand, in its result, and in the result's declaration.
  void add_cast_of(const Value& value) {
    ++casts;
    growth += 100 + 4 * std::ssize(value.name());
  }

  bool computes() const {
    return std::ranges::any_of(nodes, [](const Node* node) {
      return !(only_moves(*node) || makes_constant(*node)) ||
             (node->op == Op::Gather && node->input(0).constant() != nullptr);
    });
  }

  bool has_layer() const {
    return std::ranges::any_of(nodes, [](const Node* node) { return is_heavy(*node) || !node->subgraphs().empty(); });
  }

  std::vector<const Node*> nodes;
  std::int64_t casts = 0;
  std::int64_t growth = 0;  // in bytes
};

// A model of a few nodes cannot help gaining a Cast or two.
bool is_acceptable(const std::vector<Island>& islands, std::int64_t nodes) {
  constexpr std::int64_t kFewBytes = 1024;
  constexpr std::int64_t kFewCasts = 8;
  std::int64_t casts = 0;
  std::int64_t growth = 0;
  for (const Island& island : islands) {
    casts += island.casts;
    growth += island.growth;
  }
  return casts <= kFewCasts ? growth <= kFewBytes : growth <= 0 && casts < nodes;
}

}  // namespace

bool is_float32(const Value* value) { return value != nullptr && element_type(value->type) == DType::float32; }

std::vector<const Node*> connected_to(const Node& start, std::set<std::uint32_t>& seen,
                                      const std::function<bool(const Node&)>& belongs) {
  std::vector<const Node*> nodes;
  const auto reach = [&](const Node* node) {
    if (node != nullptr && !node->is_result() && belongs(*node) && seen.insert(node->id()).second)
      nodes.push_back(node);
  };
  reach(&start);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = *nodes[i];
    for (const Value* input : node.inputs() | std::views::filter(is_float32)) reach(input->producer());
    for (const Value* output : node.outputs() | std::views::filter(is_float32)) {
      for (const Use& use : output->uses()) reach(use.node);
    }
  }
  return nodes;
}

void keep_gainless_nodes(const std::vector<const Node*>& float_nodes, bool converts_io, bool weighs_casts,
                         KeptNodes& kept) {
  keep_suppliers(float_nodes, converts_io, kept);
  if (converts_io || float_nodes.empty()) return;
  std::vector<Island> islands;
  std::set<std::uint32_t> seen;
  for (const Node* start : float_nodes) {
    std::vector<const Node*> members = connected_to(*start, seen, [&](const Node& node) {
      return !kept.holds(node) && node.op != Op::Shape && node.op != Op::Size;
    });
    if (!members.empty()) islands.emplace_back(std::move(members), kept);
  }
  const auto give_up = [&](std::string_view reason, const std::function<bool(const Island&)>& test) {
    std::erase_if(islands, [&](const Island& island) {
      if (!test(island)) return false;
      for (const Node* node : island.nodes) kept.keep(*node, reason);
      return true;
    });
  };
  give_up(kept_for::kNoGain, [](const Island& island) { return !island.computes(); });
  if (!weighs_casts) return;
  std::int64_t nodes = 0;
  for_each_node(float_nodes.front()->graph().root(), [&](const Node&) { ++nodes; });
  const bool has_others = islands.size() > 1 || std::ranges::any_of(float_nodes, [&](const Node* node) {
                            return is_heavy(*node) && kept.holds(*node);
                          });
  if (has_others || !is_acceptable(islands, nodes))
    give_up(kept_for::kGrowth, [](const Island& island) { return !island.has_layer() && island.growth > 0; });
  if (!is_acceptable(islands, nodes))
    give_up(kept_for::kGrowth, [](const Island& island) { return island.growth > 0; });
  // What is left saves bytes, and does so still if only its weights are narrowed.
  std::ranges::stable_sort(
      islands, {}, [](const Island& island) { return island.growth / std::max<std::int64_t>(island.casts, 1); });
  for (; !islands.empty() && !is_acceptable(islands, nodes); islands.pop_back()) {
    for (const Node* node : islands.back().nodes) kept.keep(*node, kept_for::kGrowth);
  }
}

}  // namespace onnxsmith
