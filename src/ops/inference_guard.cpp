#include "ops/inference_guard.h"

#include <fmt/format.h>
#include <onnx/defs/schema.h>
#include <onnx/defs/shape_inference.h>
#include <onnx/defs/tensor_proto_util.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "ir/limits.h"
#include "ops/einsum.h"

namespace onnxsmith {
namespace {

using Context = onnx::InferenceContext;

void require(bool condition, std::string_view subject, std::string_view demand) {
  if (!condition) throw onnx::InferenceError(fmt::format("its {} must {}", subject, demand));
}

std::optional<std::int64_t> rank_of(const Context& context, size_t slot) {
  // hasInputShape also looks into a sequence, for which getInputShape throws.
  if (!onnx::hasInputShape(context, slot) || !context.getInputType(slot)->has_tensor_type()) return std::nullopt;
  return onnx::getInputShape(context, slot).dim_size();
}

template <class Test>
bool has_size(const Context& context, size_t slot, Test test) {
  return onnx::hasInputShape(context, slot) &&
         std::ranges::any_of(onnx::getInputShape(context, slot).dim(),
                             [&](const auto& dim) { return dim.has_dim_value() && test(dim.dim_value()); });
}

void require_between(const Context& context, const std::string& name, std::int64_t least, std::int64_t most) {
  const onnx::AttributeProto* attribute = context.getAttribute(name);
  if (attribute == nullptr) return;
  const auto fits = [&](std::int64_t number) { return number >= least && number <= most; };
  if ((attribute->type() == onnx::AttributeProto::INT && !fits(attribute->i())) ||
      !std::ranges::all_of(attribute->ints(), fits))
    require(false, name, fmt::format("be from {} to {}", least, most));
}

void guard_shape_operand(const Context& context, size_t slot) {
  require(!has_size(context, slot, [](std::int64_t size) { return std::cmp_greater(size, kMaxRank); }), "shape operand",
          "list fewer dims");
}

void guard_equation(const Context& context) {
  const onnx::AttributeProto* text = context.getAttribute("equation");
  if (text == nullptr) return;
  const Equation equation = parse_equation(text->s());
  const auto is_given = [&](char label) {
    return std::isalpha(static_cast<unsigned char>(label)) == 0 ||
           std::ranges::any_of(equation.operands,
                               [&](const std::string& term) { return term.find(label) != term.npos; });
  };
  require(std::ranges::all_of(equation.result, is_given), "equation", "give each label of the result to an operand");
}

void guard_split(const Context& context) {
  const onnx::TensorProto* split = context.getNumInputs() > 1 ? context.getInputData(1) : nullptr;
  if (split == nullptr || split->dims_size() > 0) return;
  const auto is_positive = [](const auto& numbers) { return numbers.size() == 1 && numbers.front() > 0; };
  require(split->data_type() == onnx::TensorProto::INT32 ? is_positive(onnx::ParseData<std::int32_t>(split))
                                                         : is_positive(onnx::ParseData<std::int64_t>(split)),
          "split", "be positive");
}

}  // namespace

void guard_inference(const onnx::OpSchema& schema, Context& context) {
  // Sizes are divided by these, and by their products.
  for (const char* name : {"strides", "dilations", "group", "blocksize", "num_outputs"})
    require_between(context, name, 1, INT32_MAX);
  require_between(context, "batch_dims", 0, kMaxRank);

  const std::string& op = schema.Name();
  const std::optional<std::int64_t> rank = rank_of(context, 0);
  if (op == "LayerNormalization" && rank) require_between(context, "axis", -*rank, *rank);
  if (op == "Attention" && rank == 3) {
    for (const char* name : {"q_num_heads", "kv_num_heads"}) require_between(context, name, 1, INT32_MAX);
  }
  if (op == "OneHot") require(!has_size(context, 1, std::logical_not()), "depth", "hold one number");
  if (op == "ConstantOfShape") guard_shape_operand(context, 0);
  if (op == "AffineGrid" || op == "CenterCropPad" || op == "Col2Im" || op == "Expand" || op == "Reshape")
    guard_shape_operand(context, 1);
  if (op == "Col2Im") guard_shape_operand(context, 2);
  if (op == "Einsum") guard_equation(context);
  if (op == "SplitToSequence") guard_split(context);
}

}  // namespace onnxsmith
