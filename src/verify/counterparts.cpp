#include "verify/counterparts.h"

#include <map>
#include <set>

namespace onnxsmith {
namespace {

using NodeKey = std::pair<std::string, std::string_view>;

NodeKey by_result(const Node& node) {
  const Value* result = node.optional_output(0);
  return {node.qualified_type(), result != nullptr ? std::string_view(result->name()) : ""};
}

NodeKey by_name(const Node& node) { return {node.qualified_type(), node.name}; }
NodeKey by_operator(const Node& node) { return {node.qualified_type(), ""}; }

}  // namespace

std::vector<const Node*> counterparts(std::span<const Node* const> nodes, std::span<const Node* const> others) {
  struct Group {
    std::vector<size_t> positions;
    std::vector<const Node*> others;
  };
  std::vector<const Node*> found(nodes.size());
  std::set<std::uint32_t> taken;
  for (const auto key_of : {by_result, by_name, by_operator}) {
    std::map<NodeKey, Group> groups;
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (found[i] == nullptr) groups[key_of(*nodes[i])].positions.push_back(i);
    }
    for (const Node* other : others) {
      if (!taken.contains(other->id())) groups[key_of(*other)].others.push_back(other);
    }
    for (const auto& [key, group] : groups) {
      if (group.positions.size() != group.others.size()) continue;
      for (size_t i = 0; i < group.others.size(); ++i) {
        found[group.positions[i]] = group.others[i];
        taken.insert(group.others[i]->id());
      }
    }
  }
  return found;
}

}  // namespace onnxsmith
