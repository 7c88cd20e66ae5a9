#include "ir/sort.h"

#include <algorithm>

#include "base/fail.h"
#include "ir/limits.h"

namespace onnxsmith {
namespace {

enum class Mark : std::uint8_t { unseen, open, placed };

// Depth first, on a stack of its own, since a chain can be a million nodes long.
void sort_graph(Graph& graph, std::vector<Mark>& marks, std::vector<const Node*>& moved) {
  struct Frame {
    Node* node;
    std::vector<Value*> waiting_for;
    size_t next = 0;
  };
  std::vector<Node*> order;
  std::vector<Frame> stack;
  const size_t moved_before = moved.size();
  const auto open = [&](Node& node) {
    marks[node.id()] = Mark::open;
    stack.push_back({&node, dependencies(node)});
  };
  for (Node& start : graph.nodes()) {
    if (marks[start.id()] == Mark::unseen) open(start);
    while (!stack.empty()) {
      Frame& frame = stack.back();
      if (frame.next == frame.waiting_for.size()) {
        marks[frame.node->id()] = Mark::placed;
        order.push_back(frame.node);
        stack.pop_back();
        continue;
      }
      Value& value = *frame.waiting_for[frame.next++];
      Node* producer = value.producer();
      if (producer == nullptr || &producer->graph() != &graph || marks[producer->id()] == Mark::placed) continue;
      if (marks[producer->id()] == Mark::open) {
        fail_input(
            "the graph has a cycle: the value {} depends on itself, through the {}\n"
            "No order can run it. Export the model again, or undo the edit that closed the loop.",
            quote(value.name()), frame.node->describe());
      }
      moved.push_back(producer);
      open(*producer);
    }
  }
  if (moved.size() > moved_before) graph.reorder(order);
}

class CallOrder {
 public:
  // Returns how deep the calls from `function` go.
  size_t visit(Function& function, size_t depth) {
    const auto [entry, added] = heights_.try_emplace(&function, 0);
    size_t& height = entry->second;
    if (!added && height == 0) {
      fail_input("the function {} calls itself, which is a cycle that ONNX forbids\nExport the model again.",
                 quote(function.name));
    }
    if (depth + height > kMaxNesting) {
      fail_input("function calls are nested more than {} deep, at {}\nExport the model with its functions inlined.",
                 kMaxNesting, quote(function.name));
    }
    if (!added) return height;
    size_t below = 0;
    for_each_node(*function.body, [&](const Node& node) {
      const size_t inside = node.graph().depth() + 1;
      if (node.function != nullptr) below = std::max(below, inside - 1 + visit(*node.function, depth + inside));
    });
    callees_first.push_back(&function);
    return height = below + 1;
  }

  std::vector<Function*> callees_first;

 private:
  std::unordered_map<const Function*, size_t> heights_;  // 0 while it is being visited
};

}  // namespace

std::vector<const Node*> sort_nodes(Model& model) {
  std::vector<Mark> marks(model.node_id_limit(), Mark::unseen);
  std::vector<const Node*> moved;
  for_each_graph(model, [&](Graph& graph) { sort_graph(graph, marks, moved); });
  return moved;
}

std::vector<Function*> callers_first(Model& model) {
  CallOrder order;
  for (Function& function : model.functions) order.visit(function, 0);
  return {order.callees_first.rbegin(), order.callees_first.rend()};
}

}  // namespace onnxsmith
