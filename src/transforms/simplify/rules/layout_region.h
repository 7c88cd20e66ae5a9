#pragma once

#include <map>
#include <vector>

#include "rewrite/rewriter.h"

namespace onnxsmith {

template <class Item>
std::vector<Item> permuted(const std::vector<Item>& items, const Ints& perm) {
  std::vector<Item> result;
  result.reserve(perm.size());
  for (const std::int64_t axis : perm) result.push_back(items[axis]);
  return result;
}

Ints inverse_of(const Ints& perm);

// Merged with the Transpose that makes x, if one does.
const Value& emit_transposed(Rewriter& rw, const Value& x, const Ints& perm);

// Whether the node, whose result has this rank, can be rewritten to work on transposed operands.
bool follows_layout(const Node& node, size_t rank);

// The nodes before a Transpose that could work in its layout instead. Their operands would then be transposed, and
// their results transposed back for any other reader.
class LayoutRegion {
 public:
  // It grows backwards through values with one use and, if it `spreads`, in every direction.
  LayoutRegion(const Node& transpose, Ints perm, bool spreads);

  int change_in_transposes() const;
  Outcome rewrite(Rewriter& rw);

 private:
  bool holds(const Node* node) const { return node != nullptr && nodes_.contains(node->id()); }
  bool is_exit(const Node& reader) const;
  int cost_of_operand(const Value& value) const;
  const Value* turned(const Value& value, Rewriter& rw);
  Operands rebuild(const Node& node, Rewriter& rw);

  const Graph& graph_;
  Ints perm_;
  Ints inverse_;
  std::map<std::uint32_t, const Node*> nodes_;
  std::map<std::uint32_t, const Value*> turned_;
};

}  // namespace onnxsmith
