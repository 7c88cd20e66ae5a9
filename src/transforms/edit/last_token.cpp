#include "transforms/edit/last_token.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/text.h"
#include "ops/independence.h"
#include "ops/operands.h"
#include "ops/traits.h"
#include "rewrite/graph_edits.h"
#include "rewrite/prune.h"

namespace onnxsmith {
namespace {

constexpr std::int64_t kTokenAxis = 1;

Value& last_token_of(Value& value, Node& before) {
  Graph& graph = before.graph();
  Value& last = add_resolved_constant(graph, Tensor::list(Ints{-1}), "last_token");
  return add_resolved_node(graph, Op::Gather, std::array{&value, &last}, {{"axis", kTokenAxis}}, "last_token_",
                           before.is_result() ? nullptr : &before)
      .output();
}

void declare_one_token(Declaration& declared) {
  if (declared.type.shape && declared.type.shape->size() == 3) (*declared.type.shape)[kTokenAxis] = 1;
}

std::vector<size_t> slots_of_logits(const Graph& graph) {
  std::vector<size_t> slots;
  std::vector<size_t> named;
  for (size_t slot = 0; slot < graph.visible_output_count(); ++slot) {
    const Value& output = *graph.outputs()[slot];
    const std::optional<Shape>& shape =
        output.rank() ? output.type.shape : graph.output_slots[slot].declared.type.shape;
    if (!shape || shape->size() != 3 || !is_float(output.dtype())) continue;
    slots.push_back(slot);
    if (lower_case(output.name()).find("logit") != std::string::npos) named.push_back(slot);
  }
  if (named.empty() && slots.size() != 1) {
    fail_usage(
        "--last-token-logits needs a float output of the shape [batch, tokens, vocabulary], and the model has {}\n{}",
        slots.empty() ? "none" : "several",
        slots.empty() ? "Leave the flag out." : "In a run of its own, --rename the right one to \"logits\".");
  }
  return named.empty() ? slots : named;
}

bool is_product(const Node& node) {
  const bool has_matrix = (node.op == Op::MatMul || node.op == Op::MatMulInteger) && node.input(1).rank() == 2;
  return has_matrix || (node.schema != nullptr && node.qualified_type() == "com.microsoft.MatMulNBits");
}

// The inputs whose last token gives the last token of the node's result. Empty if that is not known.
std::vector<size_t> slots_with_tokens(const Node& node) {
  const bool normalizes = node.op == Op::LayerNormalization || node.op == Op::RMSNormalization;
  if (node.outputs().size() != 1 || !(is_product(node) || normalizes || is_elementwise(node.op) || node.op == Op::Cast))
    return {};
  if (node.op == Op::MatMulInteger && node.optional_input(2) != nullptr && !(node.input(2).rank() == 0)) return {};
  if (is_product(node)) return node.input(0).rank() == 3 ? std::vector<size_t>{0} : std::vector<size_t>();
  std::vector<size_t> slots;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    const Value* input = node.inputs()[slot];
    if (input == nullptr || input->rank() == 0 || input->rank() == 1) continue;
    if (input->rank() != 3 || !is_independent_along(node, slot, kTokenAxis)) return {};
    slots.push_back(slot);
  }
  return slots;
}

// Its calls change values in place, so they leave the types stale.
class TokenPicker {
 public:
  // Whether a value that has one use could be made to hold the last token alone.
  bool shorten(Value& value, int steps_left) {
    Node* node = value.producer();
    if (node == nullptr || !value.has_one_use() || steps_left == 0 || node->is_sharded) return false;
    if (node->op == Op::If) {
      const auto slot = static_cast<size_t>(std::ranges::find(node->outputs(), &value) - node->outputs().begin());
      const std::vector<Graph*> branches = node->subgraphs();
      if (!std::ranges::all_of(branches, [&](Graph* branch) { return branch->outputs()[slot]->rank() == 3; }))
        return false;
      for (Graph* branch : branches) {
        feed_last_token(branch->result(), slot, steps_left - 1);
        declare_one_token(branch->output_slots[slot].declared);
      }
    } else {
      const std::vector<size_t> slots = slots_with_tokens(*node);
      if (slots.empty()) return false;
      has_spared_product = has_spared_product || is_product(*node);
      // Before the product, there is little left to save.
      for (const size_t slot : slots) feed_last_token(*node, slot, is_product(*node) ? 0 : steps_left - 1);
    }
    // Its name stood for all tokens.
    value.graph().rename(value, value.name() + "_last");
    value.declared.reset();
    return true;
  }

  bool has_spared_product = false;

 private:
  void feed_last_token(Node& reader, size_t slot, int steps_left) {
    Value& value = reader.input(slot);
    if (&value.graph() != &reader.graph() || !shorten(value, steps_left))
      reader.set_input(slot, &last_token_of(value, reader));
  }
};

}  // namespace

void pick_last_logits(Context& context) {
  Graph& graph = context.model.graph();
  // From there on, an index may count from the back.
  constexpr std::int64_t kLeastOpset = 11;
  const std::vector<size_t> slots = slots_of_logits(graph);
  if (graph.opset() < kLeastOpset)
    fail_usage("--last-token-logits needs a model of opset {} or later\nFirst raise it with --opset.", kLeastOpset);
  for (const size_t slot : slots) {
    Value& logits = *graph.outputs()[slot];
    context.journal.perform(kLastTokenLogits, logits.name(), [&] {
      Value& last = last_token_of(logits, graph.result());
      Graph::swap_names(logits, last);
      graph.result().set_input(slot, &last);
      declare_one_token(graph.output_slots[slot].declared);
    });
  }
  context.inferrer.start_afresh();
}

void spare_earlier_logits(Context& context) {
  constexpr int kMostSteps = 16;
  Graph& graph = context.model.graph();
  TokenPicker picker;
  bool has_several_tokens = false;
  for (size_t slot = 0; slot < graph.visible_output_count(); ++slot) {
    Value& last = *graph.outputs()[slot];
    const Node* pick = last.producer_if(Op::Gather);
    if (pick == nullptr || pick->input(0).rank() != 3 || axis_of(*pick, 0) != kTokenAxis ||
        pick->input(1).rank() != 1 || ints_in(&pick->input(1)) != Ints{-1})
      continue;
    has_several_tokens = true;
    Value& logits = last.producer()->input(0);
    if (!picker.shorten(logits, kMostSteps)) continue;
    replace_uses(last, logits);
    prune(last);
  }
  if (has_several_tokens && !picker.has_spared_product)
    context.journal.warn("--last-token-logits found no product to spare, so all logits are still computed");
  context.inferrer.start_afresh();
}

}  // namespace onnxsmith
