#include "verify/samples/input_roles.h"

#include <algorithm>
#include <set>

#include "ir/node.h"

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
    case Op::Tile:
    case Op::Transpose:
    case Op::Unsqueeze: return use.slot == 0;
    default: return false;
  }
}

std::optional<std::int64_t> indexed_size(const Use& use) {
  const Node& node = *use.node;
  const bool indexes = node.op == Op::Gather || node.op == Op::GatherElements || node.op == Op::ScatterElements;
  if (!indexes || use.slot != 1 || node.input(0).shape() == nullptr) return std::nullopt;
  const Shape& shape = *node.input(0).shape();
  const std::int64_t axis = node.integer("axis", 0);
  if (axis < -std::ssize(shape) || axis >= std::ssize(shape)) return std::nullopt;
  return shape[axis < 0 ? axis + shape.size() : axis].constant();
}

}  // namespace

InputRole role_of(const Value& input) {
  InputRole role;
  std::vector<const Value*> reached{&input};
  std::set<std::uint32_t> seen;
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const Use& use : reached[i]->uses()) {
      const Node& node = *use.node;
      if (passes_values_on(use) && seen.insert(node.id()).second) reached.push_back(&node.output());
      if (const auto size = indexed_size(use); size > 0)
        role.table_size = std::min(*size, role.table_size.value_or(*size));
      const Tensor* other = node.op == Op::Equal ? node.input(1 - use.slot).constant() : nullptr;
      if (other != nullptr && other->count() == 1 && is_integer(other->dtype()))
        role.compared_with.push_back(other->ints().front());
    }
  }
  return role;
}

}  // namespace onnxsmith
