// Inference of If, Loop and Scan.

#include <algorithm>

#include "infer/inferrer.h"
#include "ops/operands.h"

namespace onnxsmith {
namespace {

// Deeper loops are not tried with the shapes of their first iteration.
constexpr int kDeepestOptimisticLoop = 3;

// A symbol made inside a body stands for a size in one iteration, and means nothing outside.
Type seen_from_outside(const Type& type, std::uint32_t first_inner_symbol) {
  return with_dims(type, [&](const Dim& dim) {
    return dim.any_symbol([&](const Symbol& symbol) { return symbol.id >= first_inner_symbol; }) ? Dim() : dim;
  });
}

Type stacked(Type type, std::int64_t axis, const Dim& count) {
  if (!type.is_tensor()) return {};
  const std::optional<std::int64_t> place = normal_axis(axis, type.shape ? std::ssize(*type.shape) + 1 : 0);
  if (!place) return without_shape(type);
  type.shape->insert(type.shape->begin() + *place, count);
  return type;
}

// How much a type says, to tell when it has stopped losing detail.
size_t detail_of(const Type& type) {
  size_t detail = (type.is_complete() ? 1 : 0) + (type.element ? detail_of(*type.element) : 0);
  if (type.shape) detail += 1 + std::ranges::count_if(*type.shape, &Dim::is_known);
  return detail;
}

std::int64_t listed_axis(const Node& node, std::string_view attribute, size_t index) {
  const Ints* axes = node.integers(attribute);
  return axes != nullptr && index < axes->size() ? (*axes)[index] : 0;
}

}  // namespace

Inferrer::Types Inferrer::infer_if(Node& node) {
  Graph& when_true = *node.subgraph("then_branch");
  Graph& when_false = *node.subgraph("else_branch");
  infer_graph(when_true, {});
  infer_graph(when_false, {});
  const size_t count = node.outputs().size();
  if (when_true.visible_output_count() != count || when_false.visible_output_count() != count) {
    contradictions_.push_back({&node, "a branch has the wrong number of outputs"});
    return {};
  }
  const std::optional<Ints> condition =
      &node == assumed_if_ ? Ints{assumed_condition_ ? 1 : 0} : ints_in(&node.input(0));
  Types types;
  for (size_t slot = 0; slot < count; ++slot) {
    const Value& a = *(condition == Ints{0} ? when_false : when_true).outputs()[slot];
    const Value& b = *(condition == Ints{1} ? when_true : when_false).outputs()[slot];
    types.push_back(either(a.type, b.type));
  }
  return types;
}

// Infers a body until the types of its `count` carried values hold in every iteration, and returns those.
Inferrer::Types Inferrer::infer_carried(Graph& body, Types inputs, size_t first_input, size_t first_output,
                                        size_t count) {
  const std::uint32_t first_inner_symbol = model_.symbol_id_limit();
  const size_t known_contradictions = contradictions_.size();
  const bool is_optimistic = ++loop_depth_ <= kDeepestOptimisticLoop;
  for (size_t i = first_input; !is_optimistic && i < first_input + count; ++i) inputs[i] = without_shape(inputs[i]);

  for (bool is_stable = false; !is_stable;) {
    contradictions_.resize(known_contradictions);
    infer_graph(body, inputs);
    is_stable = true;
    for (size_t i = 0; i < count && is_optimistic; ++i) {
      Type& carried = inputs[first_input + i];
      const Type next = seen_from_outside(body.outputs()[first_output + i]->type, first_inner_symbol);
      // The element type cannot change between iterations; a first value may be optional where the next is not.
      const Type merged =
          carried.kind == next.kind && carried.dtype == next.dtype ? either(carried, next) : without_shape(carried);
      is_stable = is_stable && detail_of(merged) == detail_of(carried);
      carried = merged;
    }
  }
  --loop_depth_;

  Types types(inputs.begin() + first_input, inputs.begin() + first_input + count);
  for (size_t i = 0; i < count; ++i) {
    const Type& last = body.outputs()[first_output + i]->type;
    if (last.kind != types[i].kind) types[i] = without_shape(last);
  }
  for (size_t slot = first_output + count; slot < body.visible_output_count(); ++slot) {
    types.push_back(seen_from_outside(body.outputs()[slot]->type, first_inner_symbol));
  }
  return types;
}

Inferrer::Types Inferrer::infer_loop(Node& node) {
  Graph& body = *node.subgraph("body");
  const size_t carried = node.inputs().size() - 2;
  if (body.inputs().size() != carried + 2 || body.visible_output_count() != node.outputs().size() + 1 ||
      node.outputs().size() < carried) {
    contradictions_.push_back({&node, "its body has the wrong number of inputs or outputs"});
    infer_graph(body, {});
    return {};
  }
  // The counter and the condition are scalars or lists of one, as the body declares them.
  const auto single = [&](size_t slot, DType dtype) {
    const Declaration* declared = body.inputs()[slot]->declared.get();
    const bool has_rank = declared != nullptr && declared->type.shape && declared->type.shape->size() <= 1;
    return Type::tensor(dtype, has_rank ? std::optional(Shape(declared->type.shape->size(), 1)) : std::nullopt);
  };
  Types inputs{single(0, DType::int64), single(1, DType::boolean)};
  const Value* condition = node.optional_input(1);
  if (condition != nullptr && condition->rank() != 0) inputs[1] = Type::tensor(DType::boolean);
  for (size_t i = 0; i < carried; ++i) inputs.push_back(node.input(i + 2).type);

  Types types = infer_carried(body, std::move(inputs), 2, 1, carried);
  const Dim trips(model_.new_symbol());
  for (size_t slot = carried; slot < types.size(); ++slot) {
    // After no iteration at all, a runtime has only the declared constant dims to go by.
    types[slot] =
        stacked(with_dims(types[slot], [](const Dim& dim) { return dim.constant() ? dim : Dim(); }), 0, trips);
  }
  return types;
}

Inferrer::Types Inferrer::infer_scan(Node& node) {
  Graph& body = *node.subgraph("body");
  const auto scanned = static_cast<size_t>(node.integer("num_scan_inputs", 0));
  const size_t carried = node.inputs().size() - scanned;
  if (scanned > node.inputs().size() || body.inputs().size() != node.inputs().size() ||
      body.visible_output_count() != node.outputs().size() || node.outputs().size() < carried) {
    contradictions_.push_back({&node, "its body has the wrong number of inputs or outputs"});
    infer_graph(body, {});
    return {};
  }
  Types inputs;
  Dim length;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    Type& type = inputs.emplace_back(node.input(slot).type);
    if (slot < carried || !type.shape) continue;
    const std::optional<std::int64_t> axis =
        normal_axis(listed_axis(node, "scan_input_axes", slot - carried), std::ssize(*type.shape));
    if (!axis) {
      type.shape.reset();
      continue;
    }
    const auto position = type.shape->begin() + *axis;
    length = *position;
    type.shape->erase(position);
  }
  Types types = infer_carried(body, std::move(inputs), 0, 0, carried);
  for (size_t slot = carried; slot < types.size(); ++slot) {
    types[slot] = stacked(types[slot], listed_axis(node, "scan_output_axes", slot - carried), length);
  }
  return types;
}

}  // namespace onnxsmith
