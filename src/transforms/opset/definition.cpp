#include "transforms/opset/definition.h"

#include "format/read.h"
#include "infer/inferrer.h"
#include "onnxsmith/error.h"
#include "ops/definition.h"
#include "ops/resolve.h"
#include "rewrite/apply_rules.h"
#include "transforms/opset/change_opset.h"
#include "transforms/simplify/rules/rules.h"
#include "transforms/simplify/weights.h"

namespace onnxsmith {

std::unique_ptr<Model> definition_of(const Node& node, bool at_own_opset) try {
  const std::string bytes = encode_definition(node);
  if (bytes.empty()) return nullptr;
  std::unique_ptr<Model> model = decode_model(bytes);
  resolve_operators(*model);
  Context context(*model);
  context.inferrer.infer_model();
  if (at_own_opset && model->graph().opset() != node.graph().opset()) {
    const std::vector<Rule> rules = cast_rules();

    // Definitions are written with these, which early opsets lack.
    lift_constants(context);
    apply_rules(context, rules);
    change_opset(context, node.graph().opset());
    context.inferrer.infer_model();
  }
  return model;
} catch (const Error&) {
  return nullptr;
}

}  // namespace onnxsmith
