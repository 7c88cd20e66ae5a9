#include "rewrite/decisions.h"

#include <algorithm>
#include <array>

#include "ops/runtime_schema.h"

namespace onnxsmith {
namespace {

// A value of unknown type may be one, and a sequence may hold some.
bool may_hold_floats(const Value& value) { return value.dtype() == DType::undefined || is_float(value.dtype()); }

// A small matrix or window, as for a rotation or a count of neighbours, can well give whole numbers.
bool is_learned_layer(const Node& node) {
  constexpr std::uint64_t kFewestWeights = 256;
  if (is_runtime_layer(node)) {
    return std::ranges::any_of(node.inputs(), [](const Value* input) {
      return input != nullptr && input->stored && input->stored->tensor.count() >= kFewestWeights;
    });
  }
  switch (node.op) {
    case Op::Conv:
    case Op::ConvTranspose:
    case Op::Gemm:
    case Op::MatMul: break;
    case Op::GRU:
    case Op::LSTM:
    case Op::RNN: return true;
    default: return false;
  }
  const Value* weight = &node.input(1);
  const Node* maker = weight->producer();
  if (maker != nullptr && (maker->op == Op::Cast || maker->op == Op::DequantizeLinear || maker->op == Op::Transpose))
    weight = &maker->input(0);
  return weight->stored && weight->stored->tensor.count() >= kFewestWeights;
}

bool rounds_input(const Node& node, size_t slot) {
  // By name where the op is Other: a caller may set an attribute.
  switch (node.op == Op::Other && node.domain.empty() ? op_from_name(node.op_type) : node.op) {
    case Op::Ceil:
    case Op::Floor:
    case Op::Mod:
    case Op::Range:
    case Op::Round: return true;
    case Op::Cast:
    case Op::CastLike:
      return slot == 0 && node.optional_output(0) != nullptr && !is_float(node.output().dtype()) &&
             node.output().dtype() != DType::boolean;
    case Op::OneHot: return slot < 2;
    case Op::Resize:
    case Op::Upsample: return slot > 0;
    case Op::GridSample: return slot == 1 && node.text("mode", "") == "nearest";
    case Op::MaxRoiPool: return slot == 1;
    default: return false;
  }
}

bool compares(const Node& node) {
  switch (node.op) {
    case Op::ArgMax:
    case Op::ArgMin:
    case Op::DynamicQuantizeLinear:
    case Op::Equal:
    case Op::Greater:
    case Op::GreaterOrEqual:
    case Op::Hardmax:
    case Op::Less:
    case Op::LessOrEqual:
    case Op::NonZero:
    case Op::QuantizeLinear:
    case Op::Shrink:
    case Op::Sign:
    case Op::ThresholdedRelu:
    case Op::TopK:
    case Op::Unique: return true;
    case Op::Cast:
    case Op::CastLike: return node.output().dtype() == DType::boolean;
    default: return false;
  }
}

// Each element of its results comes from one of its inputs, so a size stays one beside measured data.
bool keeps_inputs_apart(const Node& node) {
  constexpr std::array kJoining{Op::Concat,         Op::Pad,  Op::ScatterElements, Op::ScatterND, Op::SequenceConstruct,
                                Op::SequenceInsert, Op::Where};
  return node.function != nullptr || !node.subgraphs().empty() || std::ranges::count(kJoining, node.op) > 0;
}

void set_flag(std::vector<bool>& flags, const Value& value) {
  if (value.id() >= flags.size()) flags.resize(value.graph().model().value_id_limit());
  flags[value.id()] = true;
}

size_t position_in(Values values, const Value& value) { return std::ranges::find(values, &value) - values.begin(); }

}  // namespace

Decisions::Decisions(Model& model) {
  for (const Value* input : model.graph().inputs()) {
    if (is_float(input->dtype())) set_flag(is_measured_, *input);
  }
  for_each_node(model, [&](const Node& node) {
    if (node.function != nullptr) calls_[node.function->body].push_back(&node);
  });
  for (const Graph* root : model.roots()) {
    for (const Node& node : root->nodes()) note_added(node);
  }
}

bool Decisions::is_measured(const Value& value) const {
  return value.id() < is_measured_.size() && is_measured_[value.id()];
}

void Decisions::note_added(const Node& node) {
  for (const Graph* subgraph : node.subgraphs()) {
    for (const Node& inner : subgraph->nodes()) note_added(inner);
  }
  bool reads_measured = false;
  bool reads_unmeasured = node.function != nullptr || !node.subgraphs().empty();
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    const Value* input = node.optional_input(slot);
    if (input == nullptr || (node.op == Op::CastLike && slot == 1)) continue;
    reads_measured = reads_measured || is_measured(*input);
    reads_unmeasured = reads_unmeasured || (may_hold_floats(*input) && !is_measured(*input) && !input->stored);
    if (rounds_input(node, slot) || (compares(node) && !is_measured(*input))) mark(*input);
  }
  if (!reads_measured && !is_learned_layer(node)) return;
  if (reads_unmeasured && keeps_inputs_apart(node)) return;
  for (const Value* output : node.outputs()) {
    if (output != nullptr && may_hold_floats(*output)) set_flag(is_measured_, *output);
  }
}

void Decisions::note_replaced(const Value& old, const Value& replacement) {
  if (rest_on(old)) mark(replacement);
}

// Some may be null.
std::vector<const Value*> Decisions::sources_of(const Value& value) const {
  std::vector<const Value*> sources;
  const auto add_all = [&](Values values) { sources.insert(sources.end(), values.begin(), values.end()); };
  const Node* node = value.producer();
  if (node == nullptr) {
    const Graph& graph = value.graph();
    if (!value.is_input()) return {};
    // An input of a body comes from outside, or from the iteration before.
    if (graph.owner() != nullptr) {
      add_all(graph.owner()->inputs());
      add_all(graph.outputs());
    } else if (const auto calls = calls_.find(&graph); calls != calls_.end()) {
      const size_t slot = position_in(graph.inputs(), value);
      for (const Node* call : calls->second) sources.push_back(call->optional_input(slot));
    }
    return sources;
  }
  if (is_learned_layer(*node)) return {};
  if (node->op == Op::CastLike) return {&node->input(0)};
  if (node->function != nullptr)
    return {node->function->body->result().optional_input(position_in(node->outputs(), value))};
  add_all(node->inputs());
  for (const Graph* subgraph : node->subgraphs()) add_all(subgraph->outputs());
  return sources;
}

void Decisions::mark(const Value& value) {
  for (std::vector<const Value*> pending{&value}; !pending.empty();) {
    const Value* next = pending.back();
    pending.pop_back();
    // Whatever made an integer of a float is a decision of its own.
    if (next == nullptr || rest_on(*next) || !may_hold_floats(*next)) continue;
    set_flag(is_decisive_, *next);
    const Node* node = next->producer();
    // The outputs of a node share their sources, which a wide one would otherwise list once for each.
    if (node != nullptr && node->function == nullptr) {
      for (const Value* sibling : node->outputs()) {
        if (sibling != nullptr && may_hold_floats(*sibling)) set_flag(is_decisive_, *sibling);
      }
    }
    const std::vector<const Value*> sources = sources_of(*next);
    pending.insert(pending.end(), sources.begin(), sources.end());
  }
}

}  // namespace onnxsmith
