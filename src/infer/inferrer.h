#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "infer/facts.h"
#include "ir/model.h"

namespace onnxsmith {

// A node that cannot run with the types or shapes that reach it.
struct Contradiction {
  const Node* node;
  std::string problem;
};

// Works out the type, the symbolic shape and, where it is small, the contents of every value from the model's inputs
// and constants. Declarations of inner values count only for operators that are unknown, and then only their element
// type and rank.
class Inferrer {
 public:
  // Called before a node is inferred. It may change or replace the node, adding nodes before it and inferring those.
  using Hook = std::function<void(Node&)>;

  explicit Inferrer(Model& model) : model_(model), facts_(model) {}
  // For a clone of the other's model.
  Inferrer(Model& clone, const Inferrer& other);

  // The nodes must be sorted. A function's body gets what all its calls agree on, which is element types alone.
  void infer_model(const Hook& hook = {});
  // The same, after the inputs or outputs have changed: it forgets what it has learned of the sizes.
  void start_afresh();
  // For a node that was added or changed; its inputs must be inferred.
  void infer_node(Node& node);

  // Whether a node of the If's own graph could not run if the If took that branch. Nothing is learned from the trial,
  // but the types are those of the trial until the next infer_model().
  bool fails_after(const Node& if_node, bool condition);

  // Of the last infer_model().
  const std::vector<Contradiction>& contradictions() const { return contradictions_; }

 private:
  using Types = std::vector<Type>;

  void infer_pass();
  void infer_graph(Graph& graph, const Types& inputs);
  Types infer_outputs(Node& node);
  Types infer_by_schema(const Node& node);
  Types infer_runtime_operator(const Node& node);
  Types infer_call(const Node& call);
  void assign(Value& value, Type type);
  void apply_equalities(Value& value) const;
  void seed_main_inputs();

  // In control_flow.cpp.
  Types infer_if(Node& node);
  Types infer_loop(Node& node);
  Types infer_scan(Node& node);
  Types infer_carried(Graph& body, Types inputs, size_t first_input, size_t first_output, size_t count);

  Model& model_;
  Facts facts_;
  Hook hook_;
  bool is_seeded_ = false;
  const Node* assumed_if_ = nullptr;
  bool assumed_condition_ = false;
  std::vector<Contradiction> contradictions_;
  std::map<const Function*, Types> arguments_;
  // Calls within calls, and loops within loops, would take exponential time without these.
  std::int64_t call_budget_ = 0;
  int loop_depth_ = 0;
};

}  // namespace onnxsmith
