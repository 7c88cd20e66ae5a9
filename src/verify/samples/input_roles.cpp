#include "verify/samples/input_roles.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "ir/interface.h"
#include "ir/node.h"
#include "ops/operands.h"
#include "ops/traits.h"

namespace onnxsmith {
namespace {

bool passes_values_on(const Use& use) {
  switch (use.node->op) {
    case Op::Concat: return true;
    case Op::Cast:
    case Op::Expand:
    case Op::Flatten:
    case Op::Gather:
    case Op::Identity:
    case Op::Reshape:
    case Op::Slice:
    case Op::Squeeze:
    case Op::StringNormalizer:
    case Op::Tile:
    case Op::Transpose:
    case Op::Unsqueeze: return use.slot == 0;
    default: return use.slot == 0 && (use.node->op_type == "ArrayFeatureExtractor" || use.node->op_type == "Tokenizer");
  }
}

std::optional<std::int64_t> indexed_size(const Use& use) {
  const Node& node = *use.node;
  const bool indexes = node.op_type == "GatherBlockQuantized" || node.op == Op::Gather ||
                       node.op == Op::GatherElements || node.op == Op::ScatterElements;
  if (!indexes || use.slot != 1 || node.input(0).shape() == nullptr) return std::nullopt;
  const Shape& shape = *node.input(0).shape();
  const std::int64_t axis = node.integer("axis", 0);
  if (axis < -std::ssize(shape) || axis >= std::ssize(shape)) return std::nullopt;
  return shape[axis < 0 ? axis + shape.size() : axis].constant();
}

bool name_has(const Value& input, std::string_view word) {
  return lower_case(input.name()).find(word) != std::string::npos;
}

InputRole::Kind kind_by_name(const Value& input) {
  if (name_has(input, "mask")) return InputRole::Kind::mask;
  if (!is_integer(input.dtype())) return InputRole::Kind::data;
  if (name_has(input, "position")) return InputRole::Kind::positions;
  const bool is_length = name_has(input, "length") || name_has(input, "_len");
  return is_length && input.rank() == 1 ? InputRole::Kind::lengths : InputRole::Kind::data;
}

void note_comparison(const Use& use, InputRole& role) {
  const Op op = use.node->op;
  const Tensor* other = is_comparison(op) ? use.node->input(1 - use.slot).constant() : nullptr;
  constexpr std::uint64_t kLongestList = 64;
  if (other == nullptr || other->count() > kLongestList || !is_integer(other->dtype())) return;
  for (const std::int64_t number : other->ints()) {
    role.compared_with.push_back(number);
    if (op == Op::Equal || number == INT64_MIN || number == INT64_MAX) continue;
    role.compared_with.push_back(op == Op::Less || op == Op::GreaterOrEqual ? number - 1 : number + 1);
  }
}

// The slot of the first cached operand of an attention operator, whose first two further results follow them.
std::optional<size_t> first_cache_slot(const Node& node) {
  if (node.op == Op::Attention) return 4;
  if (node.op_type == "GroupQueryAttention") return 3;
  return node.op_type == "MultiHeadAttention" ? std::optional<size_t>(6) : std::nullopt;
}

std::optional<Cache> cache_by_use(const Value& input) {
  const std::int64_t rank = *input.rank();
  for (const Use& use : input.uses()) {
    const Node& node = *use.node;
    const std::optional<size_t> first = first_cache_slot(node);
    const bool is_attended = first && (use.slot == *first || use.slot == *first + 1);
    const bool is_extended =
        node.op == Op::Concat && use.slot == 0 && node.inputs().size() == 2 && node.input(1).producer() != nullptr;
    const Value* grown = is_attended   ? node.optional_output(1 + use.slot - *first)
                         : is_extended ? &node.output()
                                       : nullptr;
    if (grown == nullptr || !grown->is_output() || !grown->graph().is_main()) continue;
    if (const auto axis = is_extended ? axis_of(node, 0) : rank - 2)
      return Cache{&input, grown, static_cast<size_t>(*axis)};
  }
  return std::nullopt;
}

// Exporters call the two past_key_values.0.key and present.0.key, or past_0 and present_0.
std::optional<Cache> cache_by_name(const Value& input) {
  for (const std::string_view past : {"past_key_values", "past"}) {
    if (!input.name().starts_with(past)) continue;
    const std::string name = "present" + input.name().substr(past.size());
    const Values outputs = input.graph().outputs();
    const auto output = std::ranges::find(outputs, name, &Value::name);
    if (output != outputs.end()) return Cache{&input, *output, static_cast<size_t>(*input.rank() - 2)};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Use> uses_reached_by(const Value& input) {
  std::vector<Use> uses(input.uses().begin(), input.uses().end());
  std::set<std::uint32_t> seen;
  for (size_t i = 0; i < uses.size(); ++i) {
    const Node& node = *uses[i].node;
    if (passes_values_on(uses[i]) && seen.insert(node.id()).second)
      uses.insert(uses.end(), node.output().uses().begin(), node.output().uses().end());
  }
  return uses;
}

InputRole role_of(const Value& input) {
  InputRole role{kind_by_name(input)};
  for (const Use& use : uses_reached_by(input)) {
    const Node& node = *use.node;
    if (const auto size = indexed_size(use); size > 0) {
      role.table_size = std::min(*size, role.table_size.value_or(*size));
      const Node* cast = node.input(0).producer_if(Op::Cast);
      const Value& table = cast != nullptr ? cast->input(0) : node.input(0);
      if (node.op != Op::GatherElements && node.op != Op::ScatterElements && table.stored &&
          axis_of(node, 0).value_or(0) == 0)
        role.tables.push_back(&table);
    }
    note_comparison(use, role);
    if (use.slot == 1 && is_reduction(node.op)) role.axes_among = node.input(0).rank().value_or(0);
    if (use.slot == 1 && node.op == Op::Unsqueeze && input.shape() != nullptr)
      role.axes_among = node.input(0).rank().value_or(0) + product(*input.shape()).constant().value_or(0);
    role.is_hashed = role.is_hashed || (node.op == Op::Mod && use.slot == 0);
    role.becomes_float = role.becomes_float || node.op == Op::DequantizeLinear || node.op == Op::QLinearConv ||
                         (node.op == Op::Cast && is_float(node.output().dtype()));
    if (node.op_type == "GroupQueryAttention" && use.slot == 5) role.kind = InputRole::Kind::last_positions;
    if (node.op_type == "GroupQueryAttention" && use.slot == 6) role.kind = InputRole::Kind::total_length;
  }
  return role;
}

std::vector<Cache> caches_of(const Graph& graph) {
  std::vector<Cache> caches;
  for (const Value* input : required_inputs(graph)) {
    if (!is_float(input->dtype()) || input->rank() < 3) continue;
    std::optional<Cache> cache = cache_by_use(*input);
    if (!cache) cache = cache_by_name(*input);
    if (cache) caches.push_back(*cache);
  }
  return caches;
}

const Value* tokens_of(const Graph& graph) {
  const std::vector<const Value*> inputs = required_inputs(graph);
  for (const Value* input : inputs) {
    if (is_integer(input->dtype()) && input->rank() == 2 && kind_by_name(*input) == InputRole::Kind::data) return input;
  }
  const auto embedded =
      std::ranges::find_if(inputs, [](const Value* input) { return input->rank() == 3 && name_has(*input, "embed"); });
  return embedded != inputs.end() ? *embedded : nullptr;
}

bool is_picture(const Value& input) {
  static constexpr std::int64_t kSmallestSide = 8;
  if (input.rank() != 3 && input.rank() != 4) return false;
  const std::span<const Dim> dims = std::span(*input.shape()).last(3);
  const auto is_side = [](const Dim& dim) { return dim.constant().value_or(kSmallestSide) >= kSmallestSide; };
  const auto is_depth = [&](const Dim& dim) { return dim == 3 || (input.rank() == 4 && (dim == 1 || dim == 4)); };
  return is_side(dims[1]) && ((is_depth(dims[0]) && is_side(dims[2])) || (is_side(dims[0]) && is_depth(dims[2])));
}

}  // namespace onnxsmith
