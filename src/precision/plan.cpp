#include "precision/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "base/text.h"
#include "ir/sort.h"
#include "ops/schema.h"
#include "transforms/legalize/expand_fused.h"
#include "transforms/simplify/inline_functions.h"
#include "transforms/retype/retype.h"
#include "rewrite/graph_edits.h"
#include "tensor/recipes.h"

namespace onnxsmith {
namespace {

bool is_float32(const Value* value) { return value != nullptr && element_type(value->type) == DType::float32; }

Retyping narrowing_to(DType half) {
  return {[](DType dtype) { return dtype == DType::float32; }, half};
}

Retyping widening() {
  return {is_half, DType::float32, [](const Node&) { return true; }};
}

// Types are chosen for each use, and a function's body cannot differ between its calls.
Model& with_all_types_known(Model& model, Inferrer& inferrer, Journal& journal) {
  inline_all_functions(model, inferrer, journal);
  inferrer.infer_model(deduce_unknown_types);
  inferrer.infer_model();
  return model;
}

Model& in_standard_operators(Model& model, const OptimizeOptions& options, Inferrer& inferrer, Journal& journal) {
  if (half_type_of(options) && !options.weights_only) expand_fused_convolutions(model, inferrer, journal);
  return model;
}

// The nodes that share a float32 value with this one, of those that pass the test, and so on from them.
template <class Test>
std::vector<const Node*> connected_to(const Node& start, std::set<std::uint32_t>& seen, Test belongs) {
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

}  // namespace

std::optional<DType> half_type_of(const OptimizeOptions& options) {
  if (options.precision == Precision::bf16) return DType::bfloat16;
  return options.precision == Precision::fp16 || options.weights_only ? std::optional(DType::float16) : std::nullopt;
}

PrecisionChange::PrecisionChange(Model& model, const OptimizeOptions& options, Inferrer& inferrer, Journal& journal)
    : model_(with_all_types_known(in_standard_operators(model, options, inferrer, journal), inferrer, journal)),
      options_(options),
      inferrer_(inferrer),
      journal_(journal),
      half_(half_type_of(options)),
      kept_(model) {
  if (!half_) return;
  const std::function<void(Graph&)> collect = [&](Graph& graph) {
    for (const Node& node : graph.nodes()) {
      for (Graph* subgraph : node.subgraphs()) collect(*subgraph);
      if (std::ranges::any_of(node.outputs(), is_float32) ||
          (!reads_any_type(node) && std::ranges::any_of(node.inputs(), is_float32)))
        nodes_.push_back(&node);
    }
  };
  collect(model.graph());
  keep_requested();
  keep_unsupported();
  keep_hazards(model.graph(), *half_, kept_);
}

void PrecisionChange::keep_requested() {
  for (const std::string& pattern : options_.keep_fp32) {
    bool matched = false;
    for_each_node(model_.graph(), [&](const Node& node) {
      if (node.op_type != pattern && !matches_glob(pattern, node.name)) return;
      kept_.keep(node, kept_for::kRequest);
      matched = true;
    });
    if (!matched)
      journal_.warn(fmt::format("--keep-fp32 {} matches no operator type and no node name of the simplified model",
                                quote(pattern)));
  }
}

void PrecisionChange::keep_unsupported() {
  const Retyping how = narrowing_to(*half_);
  for (const Node* node : nodes_) {
    if (node->op == Op::QuantizeLinear || node->op == Op::DequantizeLinear || node->op == Op::DynamicQuantizeLinear ||
        node->op == Op::QLinearMatMul) {
      kept_.keep(*node, kept_for::kQuantization);
    } else if (node->op == Op::Other || std::ranges::any_of(node->inputs(), [](const Value* input) {
                 return input != nullptr && !input->type.is_complete();
               })) {
      kept_.keep(*node, node->schema != nullptr && node->op == Op::Other ? kept_for::kSchema : kept_for::kUnknown);
    } else if (!options_.weights_only && !can_retype(*node, how)) {
      kept_.keep(*node, kept_for::kSchema);
    } else if (!options_.weights_only && journal_.constraints != nullptr &&
               !journal_.constraints->has_kernel(*node, DType::float32, *half_)) {
      kept_.keep(*node, kept_for::kTarget);
    }
  }
}

// Narrowing them would only add Casts, and lose digits.
void PrecisionChange::keep_idle_nodes() {
  const auto makes_constant = [](const Node& node) {
    return node.op == Op::Cast || node.op == Op::ConstantOfShape || node.op == Op::Constant;
  };
  // Backwards: a Cast, a fill or a moved weight follows any reader that stays.
  for (const Node* node : std::views::reverse(nodes_)) {
    const bool moves_weight = only_moves(*node) && node->op != Op::Gather && node->input(0).constant() != nullptr;
    if (!makes_constant(*node) && !moves_weight) continue;
    for (const Use& use : node->output().uses()) {
      if (use.node->is_result() ? node->graph().is_main() && !options_.convert_io : kept_.holds(*use.node)) {
        kept_.keep(*node, use.node->is_result() ? kept_for::kNoGain : kept_.reason(*use.node));
      }
    }
  }
  std::set<std::uint32_t> seen;
  for (const Node* start : options_.convert_io ? std::vector<const Node*>() : nodes_) {
    const std::vector<const Node*> island = connected_to(*start, seen, [&](const Node& node) {
      return !kept_.holds(node) && node.op != Op::Shape && node.op != Op::Size;
    });
    const bool gains = std::ranges::any_of(island, [&](const Node* node) {
      return !(only_moves(*node) || makes_constant(*node)) ||
             (node->op == Op::Gather && node->input(0).constant() != nullptr);
    });
    for (const Node* node : gains ? std::vector<const Node*>() : island) kept_.keep(*node, kept_for::kNoGain);
  }
}

std::vector<const Node*> PrecisionChange::narrowable() const {
  std::vector<const Node*> nodes = nodes_;
  std::erase_if(nodes, [&](const Node* node) { return kept_.holds(*node); });
  return nodes;
}

std::vector<KeptRegion> PrecisionChange::regions() const {
  std::set<std::uint32_t> with_floats;
  for (const Node* node : nodes_) with_floats.insert(node->id());
  std::vector<KeptRegion> found;
  std::set<std::uint32_t> seen;
  for (const Node* start : nodes_) {
    const std::string_view reason = kept_.reason(*start);
    if (reason.empty() || seen.contains(start->id())) continue;
    found.push_back({reason, connected_to(*start, seen, [&](const Node& node) {
                       return kept_.reason(node) == reason && with_floats.contains(node.id());
                     })});
    for (const Node* node : found.back().nodes) found.back().names.push_back(node->name);
  }
  return found;
}

void PrecisionChange::narrow_weights() {
  // A Cast takes about as many bytes as this saves.
  constexpr std::uint64_t kSmallestNarrowed = 128;
  std::vector<Value*> weights;
  for_each_graph(model_.graph(), [&](const Graph& graph) {
    weights.insert(weights.end(), graph.initializers().begin(), graph.initializers().end());
  });
  const bool has_cast = opset_has(model_.graph().opset(), Op::Cast, *half_);
  for (Value* weight : weights) {
    const auto must_stay = [&](const Use& use) { return use.node->is_result() || kept_.holds(*use.node); };
    if (!has_cast || weight->constant() == nullptr || weight->dtype() != DType::float32 ||
        weight->constant()->count() < kSmallestNarrowed || std::ranges::any_of(weight->uses(), must_stay)) {
      continue;
    }
    Graph& graph = weight->graph();
    Value& stored =
        graph.add_constant(converted(*weight->constant(), *half_), weight->name() + "_" + std::string(name_of(*half_)));
    stored.stored->extra = weight->stored->extra;
    Node& cast =
        add_resolved_node(graph, Op::Cast, std::array{&stored}, {{"to", DType::float32}}, weight->name() + "_");
    replace_and_prune(*weight, cast.output());
  }
  sort_nodes(model_);
}

std::vector<KeptRegion> PrecisionChange::apply(const MeasuredReasons& measured) {
  for (const Node* node : nodes_) {
    if (const auto found = measured.find(node->name); found != measured.end()) kept_.keep(*node, found->second);
  }
  if (half_ && !options_.weights_only) keep_idle_nodes();
  const std::vector<KeptRegion> kept = regions();

  Retyping how = half_ ? narrowing_to(*half_) : widening();
  std::vector<std::string> names;
  how.converts = [&](const Node& node) {
    if (!kept_.holds(node)) names.push_back(node.name);
    return !kept_.holds(node);
  };
  how.converts_interface = options_.convert_io;
  const std::int64_t before = model_.growth();
  options_.weights_only ? narrow_weights() : retype(model_, how);
  if (names.empty() && model_.growth() != before) names.emplace_back("weights");
  for (size_t i = 0; i < names.size(); ++i)
    journal_.record(kConvertPrecision, names[i], i == 0 ? before - model_.growth() : 0);
  if (half_ == DType::bfloat16 && !names.empty()) model_.ir_version = std::max<std::int64_t>(model_.ir_version, 4);
  inferrer_.infer_model();
  return kept;
}

void widen_for_running(Model& model, Inferrer& inferrer, bool with_rounding) {
  Journal unreported(model, {});
  Retyping how = widening();
  how.keeps_rounding = with_rounding;
  how.keeps_weights = true;
  retype(with_all_types_known(model, inferrer, unreported), how);
  for_each_graph(model.graph(), [](const Graph& graph) {
    for_each_value(graph, [](Value& value) {
      if (!value.is_input() && (value.producer() == nullptr || value.producer()->schema != nullptr))
        value.declared.reset();
    });
  });
}

}  // namespace onnxsmith
