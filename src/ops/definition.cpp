#include "ops/definition.h"

#include <onnx/defs/function.h>
#include <onnx/defs/schema.h>

#include "format/encode.h"
#include "format/type_codec.h"
#include "ops/onnx_inference.h"
#include "ops/schema.h"

namespace onnxsmith {
namespace {

onnx::ValueInfoProto declaration_of(const std::string& name, const Type& type) {
  WireWriter writer;
  write_value_info(writer, name, {type});
  onnx::ValueInfoProto info;
  return info.ParseFromString(writer.to_string()) ? info : onnx::ValueInfoProto();
}

bool build_function(const onnx::OpSchema& schema, const onnx::NodeProto& call,
                    const std::vector<onnx::TypeProto>& types, int opset, onnx::FunctionProto& function) {
  if (schema.HasContextDependentFunction())
    return schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types), function, opset);
  const onnx::FunctionProto* fixed = schema.GetFunction(opset);
  if (fixed != nullptr) function = *fixed;
  return fixed != nullptr;
}

// Some operators got their function at a later opset than their own.
int opset_of_body(const onnx::OpSchema& schema, std::int64_t opset) {
  const std::vector<int> versions = schema.HasContextDependentFunction()
                                        ? schema.context_dependent_function_opset_versions()
                                        : schema.function_opset_versions();
  return std::max(static_cast<int>(opset), std::ranges::min(versions));
}

}  // namespace

bool has_definition(const Node& node) {
  return node.op != Op::Other &&
         (node.schema->source->HasFunction() || node.schema->source->HasContextDependentFunction());
}

std::string encode_definition(const Node& node) try {
  if (!has_definition(node) || !node.subgraphs().empty()) return {};
  // The builders of functions trust the node as inference does.
  if (!infer_with_libonnx(node).problem.empty()) return {};
  onnx::ModelProto model;
  onnx::GraphProto& graph = *model.mutable_graph();
  onnx::NodeProto call;
  std::vector<onnx::TypeProto> types;
  call.set_op_type(node.op_type);
  for (const Value* input : node.inputs()) {
    if (input != nullptr && !input->type.is_complete()) return {};
    call.add_input(input != nullptr ? "in" + std::to_string(types.size()) : "");
    if (input != nullptr) *graph.add_input() = declaration_of(*call.input().rbegin(), input->type);
    types.push_back(input != nullptr ? graph.input().rbegin()->type() : onnx::TypeProto());
  }
  for (const Value* output : node.outputs()) {
    call.add_output(output != nullptr ? "out" + std::to_string(call.output_size()) : "");
    if (output != nullptr) graph.add_output()->set_name(*call.output().rbegin());
  }
  for (const Attribute& attribute : node.attributes) {
    if (!call.add_attribute()->ParseFromString(encode_attribute(attribute))) return {};
  }

  const onnx::OpSchema& schema = *node.schema->source;
  onnx::FunctionProto function;
  if (!build_function(schema, call, types, opset_of_body(schema, node.graph().opset()), function)) return {};
  call.set_name("definition");
  onnx::FunctionExpandHelper(call, function, graph);
  // It binds an attribute that has no default to an empty one.
  for (onnx::NodeProto& part : *graph.mutable_node()) {
    for (int i = part.attribute_size(); i-- > 0;) {
      if (part.attribute(i).type() == onnx::AttributeProto::UNDEFINED) part.mutable_attribute()->DeleteSubrange(i, 1);
    }
  }
  *model.mutable_opset_import() = function.opset_import();
  model.set_ir_version(onnx::IR_VERSION);
  return model.SerializeAsString();
} catch (const std::exception&) {
  return {};
}

}  // namespace onnxsmith
