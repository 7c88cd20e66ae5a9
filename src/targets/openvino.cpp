#include "targets/openvino.h"

#include <fmt/format.h>

#include "base/text.h"
#include "ops/schema.h"
#include "targets/codes.h"
#include "targets/operand_facts.h"
#include "targets/table.h"

namespace onnxsmith {
namespace {

bool is_openvino_type(DType dtype) {
  static const TypeSet types(
      "float,float16,bfloat16,double,bool,string,int4,int8,int16,int32,int64,uint4,uint8,uint16,uint32,uint64,"
      "float8e4m3fn,float8e5m2,float8e8m0,float4e2m1");
  return types.holds(dtype);
}

}  // namespace

OpenVino::OpenVino() {
  const Table table("openvino");
  source_ = table.source;
  for (const auto& row : table.rows) operators_.insert(row[0]);
}

std::int64_t OpenVino::newest_loadable_opset() const { return newest_opset(""); }

bool OpenVino::has_kernel(const Node& node, DType /*from*/, DType to) const {
  return has_converter(node) && is_openvino_type(to) && (node.op != Op::Celu || !is_half(to));
}

std::vector<Violation> OpenVino::violations(const Node& node) const {
  if (node.function != nullptr) return {};
  if (!has_converter(node)) {
    return {{code::kUnsupportedOperator, Severity::error, about::kOperator,
             printable(node.qualified_type()) + " has no converter, so the model does not load"}};
  }
  for (const DType dtype : dtypes_of(node)) {
    if (!is_openvino_type(dtype) || (node.op == Op::Celu && is_half(dtype)) ||
        (node.op == Op::Equal && dtype == DType::string)) {
      return {{code::kUnsupportedType, Severity::error, about::kType,
               fmt::format("{} cannot work in {}", printable(node.op_type), name_of(dtype))}};
    }
  }
  std::vector<Violation> found;
  examine_openvino_operator(node, found);
  return found;
}

void OpenVino::examine_model(Model& model, const FileFacts& /*file*/, std::vector<Finding>& findings) const {
  const auto add = [&](std::string_view finding, const std::string& subject, std::string message) {
    findings.push_back({Severity::error, std::string(finding), subject, std::move(message)});
  };
  const auto is_container = [](const Value& value) {
    return !value.type.is_tensor() && value.type.kind != Type::Kind::unknown;
  };
  const Graph& graph = model.graph();
  for (const Value* input : graph.inputs()) {
    if (is_container(*input)) {
      add(code::kUnsupportedInput, input->name(), "an input of the model is no tensor");
    } else if (!input->stored && !input->uses().empty() && input->shape() == nullptr) {
      add(code::kUnsupportedShape, input->name(),
          "an input of the model has no rank, so it must be reshaped to compile");
    }
  }
  for (const Value* output : graph.outputs().first(graph.visible_output_count())) {
    if (is_container(*output)) add(code::kUnsupportedOutput, output->name(), "an output of the model is no tensor");
  }
  for_each_node(model, [&](const Node& node) {
    if (node.function != nullptr && !has_converter(node))
      add(code::kLocalFunction, node.name, "OpenVINO has no local functions");
  });
}

}  // namespace onnxsmith
