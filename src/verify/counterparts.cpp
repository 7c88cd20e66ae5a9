#include "verify/counterparts.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "ops/traits.h"

namespace onnxsmith {
namespace {

using NodeKey = std::pair<std::string, std::string_view>;

NodeKey by_result(const Node& node) {
  const Value* result = node.optional_output(0);
  return {node.qualified_type(), result != nullptr ? std::string_view(result->name()) : ""};
}

// A name such as Relu_3 only counts the nodes, and another order gives it to another.
NodeKey by_name(const Node& node) {
  return {node.qualified_type(), node.name.starts_with(node.op_type) ? "" : std::string_view(node.name)};
}
NodeKey by_neighbours(const Node& node) {
  std::string neighbours = node.qualified_type();
  for (const Value* operand : node.inputs())
    neighbours += " <" + (operand != nullptr && operand->producer() != nullptr ? operand->producer()->op_type : "");
  std::set<std::pair<std::string_view, std::uint32_t>> readers;
  if (const Value* result = node.optional_output(0)) {
    for (const Use& use : result->uses()) readers.emplace(use.node->op_type, is_commutative(*use.node) ? 0 : use.slot);
  }
  for (const auto& [type, slot] : readers) neighbours += fmt::format(" >{}.{}", type, slot);
  return {neighbours, ""};
}

NodeKey by_operator(const Node& node) { return {node.qualified_type(), ""}; }

}  // namespace

std::vector<const Node*> counterparts(std::span<const Node* const> nodes, std::span<const Node* const> others) {
  struct Group {
    std::vector<size_t> positions;
    std::vector<const Node*> others;
  };
  std::vector<const Node*> found(nodes.size());
  std::set<std::uint32_t> taken;
  for (const auto key_of : {by_result, by_name, by_neighbours, by_operator}) {
    std::map<NodeKey, Group> groups;
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (found[i] == nullptr) groups[key_of(*nodes[i])].positions.push_back(i);
    }
    for (const Node* other : others) {
      if (!taken.contains(other->id())) groups[key_of(*other)].others.push_back(other);
    }
    for (const auto& [key, group] : groups) {
      if (group.positions.size() != group.others.size() || (key_of == by_name && key.second.empty())) continue;
      for (size_t i = 0; i < group.others.size(); ++i) {
        found[group.positions[i]] = group.others[i];
        taken.insert(group.others[i]->id());
      }
    }
  }
  return found;
}

}  // namespace onnxsmith
