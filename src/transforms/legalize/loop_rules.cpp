#include <algorithm>

#include "ops/operands.h"
#include "rewrite/emit.h"
#include "transforms/legalize/legal_rules.h"

namespace onnxsmith {
namespace {

bool is_true(const Value* condition) { return ints_in(condition) == Ints{1}; }

// A body either hands its condition on, or returns a constant one.
bool never_stops_early(const Node& loop, const Graph& body) {
  const Value* returned = body.outputs().front();
  while (returned->producer_if(Op::Identity) != nullptr) returned = &returned->producer()->input(0);
  return (loop.optional_input(1) == nullptr || is_true(&loop.input(1))) &&
         (returned == body.inputs()[1] || is_true(returned));
}

bool is_refused(const Node& node, const Constraints& constraints) {
  return std::ranges::any_of(constraints.violations(node), &Violation::is_refusal);
}

// Loop(n) -> n copies of its body.
Outcome unroll_loop(const Node& node, Rewriter& rw) {
  constexpr std::int64_t kMostNodes = 4096;
  const Graph& body = *node.subgraph("body");
  if (rw.constraints() == nullptr || !is_refused(node, *rw.constraints())) return Outcome::no_match;
  const size_t carried = std::max<size_t>(node.inputs().size(), 2) - 2;
  const bool takes_initializers =
      node.graph().is_main() || (node.graph().owner() != nullptr && node.graph().model().ir_version >= 4);
  if (body.inputs().size() != carried + 2 || body.outputs().size() != node.outputs().size() + 1 ||
      node.outputs().size() < carried || (!takes_initializers && !body.initializers().empty()))
    return Outcome::no_match;
  const Ints counts = ints_in(node.optional_input(0)).value_or(Ints());
  if (counts.size() != 1 || counts.front() < 1 || !never_stops_early(node, body))
    return rw.decline("its count is not fixed");
  std::int64_t size = 1;
  for_each_node(body, [&](const Node&) { ++size; });
  if (counts.front() > kMostNodes / size) return rw.decline("it would take more than 4,096 nodes");

  // The runtime gives the counter and the condition the rank that the body declares.
  const auto fed = [&](size_t slot, DType dtype, std::int64_t number) {
    const Declaration* declared = body.inputs()[slot]->declared.get();
    const bool is_list = declared != nullptr && declared->type.shape && !declared->type.shape->empty();
    return &rw.constant(Tensor::from_ints(dtype, is_list ? Ints{1} : Ints(), Ints{number}));
  };
  Operands state(node.inputs().end() - static_cast<std::ptrdiff_t>(carried), node.inputs().end());
  std::vector<Operands> scanned(node.outputs().size() - carried);
  for (std::int64_t step = 0; step < counts.front(); ++step) {
    state.insert(state.begin(), {fed(0, DType::int64, step), fed(1, DType::boolean, 1)});
    const Operands results = rw.emit_body(body, state);
    state.assign(results.begin() + 1, results.begin() + 1 + static_cast<std::ptrdiff_t>(carried));
    for (size_t i = 0; i < scanned.size(); ++i)
      scanned[i].push_back(&emit_with_axes(rw, Op::Unsqueeze, *results[1 + carried + i], {0}));
  }
  for (const Operands& rows : scanned) state.push_back(&rw.emit(Op::Concat, rows, {{"axis", 0}}));
  return rw.replace(node, state);
}

}  // namespace

std::vector<Rule> loop_rules() {
  return {{legalizing("unroll-loop", "a Loop with a fixed count becomes that many copies of its body"),
           {Op::Loop},
           unroll_loop}};
}

}  // namespace onnxsmith
