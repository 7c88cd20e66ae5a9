#include "precision/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "base/text.h"
#include "infer/runtime_shapes.h"
#include "ops/schema.h"
#include "precision/hazards.h"
#include "precision/islands.h"
#include "precision/rare_faults.h"
#include "precision/stored_weights.h"
#include "transforms/legalize/expand_fused.h"
#include "transforms/retype/widen.h"

namespace onnxsmith {
namespace {

using Nodes = std::vector<const Node*>;

Retyping narrowing_to(DType half) {
  return {[](DType dtype) { return dtype == DType::float32; }, half};
}

void collect_float_nodes(const Graph& graph, std::vector<std::uint32_t>& ids) {
  for (const Node& node : graph.nodes()) {
    for (const Graph* subgraph : node.subgraphs()) collect_float_nodes(*subgraph, ids);
    const bool reads_float32 = !reads_any_type(node) && std::ranges::any_of(node.inputs(), is_float32);
    if (reads_float32 || std::ranges::any_of(node.outputs(), is_float32)) ids.push_back(node.id());
  }
}

void keep_requested(Context& context, const OptimizeOptions& options, KeptNodes& kept) {
  for (const std::string& pattern : options.keep_fp32) {
    bool matched = false;
    for_each_node(context.model.graph(), [&](const Node& node) {
      if (node.op_type != pattern && !matches_glob(pattern, node.name)) return;
      kept.keep(node, kept_for::kRequest);
      matched = true;
    });
    if (!matched)
      context.journal.warn(fmt::format(
          "--keep-fp32 {} matches no operator type and no node name of the simplified model", quote(pattern)));
  }
}

// Whether its floats are the scales of integer activations. Those of low-bit weights are stored in 16 bits as a rule.
bool is_quantized(const Node& node) {
  if (is_runtime_operator(node)) {
    constexpr std::array<std::string_view, 7> kBeginnings{
        "DequantizeLinear", "DynamicQuantize", "MatMulInteger", "QAttention", "QEmbed", "QGemm", "QLinear"};
    return node.op_type == "QuantizeLinear" ||
           std::ranges::any_of(kBeginnings, [&](std::string_view each) { return node.op_type.starts_with(each); });
  }
  return node.op == Op::QuantizeLinear || node.op == Op::DequantizeLinear || node.op == Op::DynamicQuantizeLinear ||
         node.op == Op::QLinearMatMul;
}

// A runtime fuses it with its quantizers into an integer kernel, unless a Cast comes between them.
bool reads_dequantized(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return input != nullptr && input->producer() != nullptr && input->producer()->op_type == "DequantizeLinear";
  });
}

// The bias and the activation that are fused with it, if a quantizer follows them.
void keep_up_to_quantizer(const Node& layer, KeptNodes& kept) {
  constexpr size_t kLongestTail = 3;
  Nodes tail;
  for (const Node* node = &layer; node->optional_output(0) != nullptr && tail.size() <= kLongestTail;
       tail.push_back(node)) {
    node = node->output().sole_reader();
    if (node == nullptr || is_heavy(*node)) return;
    if (node->op_type != "QuantizeLinear") continue;
    for (const Node* each : tail) kept.keep(*each, kept_for::kQuantization);
    return;
  }
}

// A caller may replace such a weight, so it keeps its type, and would be Cast in every run.
bool reads_input_weights(const Node& node) {
  constexpr std::uint64_t kSmallestWeight = 128;
  return std::ranges::any_of(node.inputs(), [&](const Value* input) {
    return is_float32(input) && input->is_input() && input->stored &&
           (is_heavy(node) || input->stored->tensor.count() >= kSmallestWeight);
  });
}

void keep_unsupported(const Context& context, const OptimizeOptions& options, const Nodes& float_nodes,
                      KeptNodes& kept) {
  const DType half = *half_type_of(options);
  const Retyping how = narrowing_to(half);
  for (const Node* node : float_nodes) {
    if (is_quantized(*node) || reads_dequantized(*node)) {
      kept.keep(*node, kept_for::kQuantization);
      keep_up_to_quantizer(*node, kept);
    } else if (!options.convert_io && reads_input_weights(*node)) {
      kept.keep(*node, kept_for::kInputWeights);
    } else if ((node->op == Op::Other && !(is_runtime_operator(*node) && is_inferred(*node))) ||
               std::ranges::any_of(node->inputs(),
                                   [](const Value* input) { return input != nullptr && !input->type.is_complete(); })) {
      kept.keep(*node, is_standard_operator(*node) && node->op == Op::Other ? kept_for::kSchema : kept_for::kUnknown);
    } else if (!options.weights_only && !can_retype(*node, how)) {
      kept.keep(*node, kept_for::kSchema);
    } else if (!options.weights_only && context.constraints != nullptr &&
               !context.constraints->has_kernel(*node, DType::float32, half)) {
      kept.keep(*node, kept_for::kTarget);
    }
  }
}

std::vector<KeptRegion> regions_of(const Nodes& float_nodes, const KeptNodes& kept) {
  std::set<std::uint32_t> with_floats;
  for (const Node* node : float_nodes) with_floats.insert(node->id());
  std::vector<KeptRegion> found;
  std::set<std::uint32_t> seen;
  for (const Node* start : float_nodes) {
    const std::string_view reason = kept.reason(*start);
    if (reason.empty() || seen.contains(start->id())) continue;
    found.push_back({reason, connected_to(*start, seen, [&](const Node& node) {
                       return kept.reason(node) == reason && with_floats.contains(node.id());
                     })});
    for (const Node* node : found.back().nodes) found.back().names.push_back(node->name);
  }
  return found;
}

Model& readied(Context& context, const OptimizeOptions& options) {
  if (half_type_of(options) && !options.weights_only) expand_fused_convolutions(context);
  prepare_for_retyping(context);
  return context.model;
}

}  // namespace

std::optional<DType> half_type_of(const OptimizeOptions& options) {
  if (options.precision == Precision::bf16) return DType::bfloat16;
  return options.precision == Precision::fp16 || options.weights_only ? std::optional(DType::float16) : std::nullopt;
}

PrecisionPlan::PrecisionPlan(Context& context, const OptimizeOptions& options)
    : options_(options), half_(half_type_of(options)), kept_(readied(context, options)) {
  if (!half_) return;
  collect_float_nodes(context.model.graph(), float_nodes_);
  keep_requested(context, options, kept_);
  keep_unsupported(context, options, float_nodes_of(context.model), kept_);
  keep_hazards(context.model.graph(), *half_, context.constraints != nullptr && context.constraints->sums_in_half(),
               kept_);
  keep_choices_and_states(context.model.graph(), kept_);
}

Nodes PrecisionPlan::float_nodes_of(const Model& model) const {
  Nodes nodes(float_nodes_.size());
  std::ranges::transform(float_nodes_, nodes.begin(), [&](std::uint32_t id) { return &model.node(id); });
  return nodes;
}

Nodes PrecisionPlan::narrowable(const Model& model) const {
  Nodes nodes = float_nodes_of(model);
  std::erase_if(nodes, [&](const Node* node) {
    return kept_.holds(*node) && (kept_.needs_exact_weights(*node) || !has_large_weight(*node));
  });
  return nodes;
}

std::vector<KeptRegion> PrecisionPlan::apply(Context& context, const MeasuredReasons& measured, bool is_trial) const {
  Model& model = context.model;
  const Nodes float_nodes = float_nodes_of(model);
  KeptNodes kept = kept_;
  for (const Node* node : float_nodes) {
    if (const auto found = measured.find(node->name); found != measured.end()) kept.keep(*node, found->second);
  }
  if (half_ && !options_.weights_only) keep_gainless_nodes(float_nodes, options_.convert_io, !is_trial, kept);
  std::vector<KeptRegion> regions = regions_of(float_nodes, kept);

  std::vector<std::string> converted_nodes;
  const std::int64_t before = model.growth();
  if (options_.weights_only) {
    store_in_half(model, *half_, kSmallestStoredAlone, [&](const Node& reader) { return !kept.holds(reader); });
  } else {
    Retyping how = half_ ? narrowing_to(*half_) : widening();
    how.converts = [&](const Node& node) {
      if (!kept.holds(node)) converted_nodes.push_back(node.name);
      return !kept.holds(node);
    };
    how.converts_interface = options_.convert_io;
    retype(model, how);
    if (half_)
      store_in_half(model, *half_, kSmallestStoredAmongHalves,
                    [&](const Node& reader) { return !kept.needs_exact_weights(reader); });
  }

  if (converted_nodes.empty() && model.growth() != before) converted_nodes.emplace_back("weights");
  // The saving cannot be told node by node, so the first step has it all.
  std::int64_t saved = before - model.growth();
  for (const std::string& name : converted_nodes)
    context.journal.record(kConvertPrecision, name, std::exchange(saved, 0));
  if (half_ == DType::bfloat16 && !converted_nodes.empty())
    model.ir_version = std::max<std::int64_t>(model.ir_version, 4);
  context.inferrer.infer_model();
  return regions;
}

}  // namespace onnxsmith
