#include "ops/purity.h"

#include <algorithm>

namespace onnxsmith {
namespace {

bool is_training_dropout(const Node& node) {
  if (node.graph().opset() < 7) return node.integer("is_test", 0) == 0;
  const Value* training = node.optional_input(2);
  if (training == nullptr) return false;
  const Tensor* mode = training->constant();
  return mode == nullptr || mode->dtype() != DType::boolean || mode->ints() != Ints{0};
}

bool draws_random_numbers(const Node& node) {
  if (!node.domain.empty()) return false;
  // By name where the op is Other: the seed may be an attribute that a caller sets.
  switch (node.op != Op::Other ? node.op : op_from_name(node.op_type)) {
    case Op::Bernoulli:
    case Op::Multinomial:
    case Op::RandomNormal:
    case Op::RandomNormalLike:
    case Op::RandomUniform:
    case Op::RandomUniformLike: return true;
    case Op::Dropout: return is_training_dropout(node);
    default: return false;
  }
}

}  // namespace

Purity purity_of(const Node& node) {
  if (draws_random_numbers(node)) return Purity::random;
  Purity purity = node.function != nullptr ? node.function->purity
                  : node.schema != nullptr ? Purity::pure
                                           : Purity::unknown;
  for (const Graph* subgraph : node.subgraphs()) purity = std::max(purity, purity_of(*subgraph));
  return purity;
}

Purity purity_of(const Graph& graph) {
  Purity purity = Purity::pure;
  for (const Node& node : graph.nodes()) purity = std::max(purity, purity_of(node));
  return purity;
}

}  // namespace onnxsmith
