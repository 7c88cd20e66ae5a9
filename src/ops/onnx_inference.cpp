#include "ops/onnx_inference.h"

#include <onnx/defs/schema.h>
#include <onnx/defs/shape_inference.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "format/encode.h"
#include "ir/limits.h"
#include "ops/inference_guard.h"
#include "ops/operands.h"
#include "ops/schema.h"

namespace onnxsmith {
namespace {

// Inference reads axes, sizes and scales, never weights.
constexpr std::uint64_t kLargestShownConstant = 4096;

// Carries symbolic dims through libonnx as names, which are indices into a table.
class TypeBridge {
 public:
  void fill(const Type& type, onnx::TypeProto& proto) {
    const auto code = static_cast<std::int32_t>(type.dtype);
    if (type.kind == Type::Kind::tensor) {
      proto.mutable_tensor_type()->set_elem_type(code);
      if (type.shape) fill(*type.shape, *proto.mutable_tensor_type()->mutable_shape());
    } else if (type.kind == Type::Kind::sparse_tensor) {
      proto.mutable_sparse_tensor_type()->set_elem_type(code);
    } else if (type.kind == Type::Kind::sequence) {
      fill(*type.element, *proto.mutable_sequence_type()->mutable_elem_type());
    } else if (type.kind == Type::Kind::optional) {
      fill(*type.element, *proto.mutable_optional_type()->mutable_elem_type());
    } else if (type.kind == Type::Kind::map) {
      proto.mutable_map_type()->set_key_type(code);
      fill(*type.element, *proto.mutable_map_type()->mutable_value_type());
    }
  }

  Type read(const onnx::TypeProto& proto) const {
    if (proto.has_sequence_type())
      return Type::container(Type::Kind::sequence, read(proto.sequence_type().elem_type()));
    if (proto.has_optional_type())
      return Type::container(Type::Kind::optional, read(proto.optional_type().elem_type()));
    if (proto.has_map_type()) {
      Type map = Type::container(Type::Kind::map, read(proto.map_type().value_type()));
      map.dtype = dtype_from_code(proto.map_type().key_type());
      return map;
    }
    if (!proto.has_tensor_type()) return {};
    const auto& tensor = proto.tensor_type();
    Type type = Type::tensor(dtype_from_code(tensor.elem_type()));
    if (!tensor.has_shape() || static_cast<size_t>(tensor.shape().dim_size()) > kMaxRank) return type;
    type.shape.emplace();
    for (const auto& dim : tensor.shape().dim()) {
      const size_t index = parse_integer(dim.dim_param()).value_or(-1);
      const bool is_constant = dim.has_dim_value() && dim.dim_value() >= 0;
      type.shape->push_back(is_constant ? Dim(dim.dim_value()) : index < dims_.size() ? dims_[index] : Dim());
    }
    return type;
  }

 private:
  void fill(const Shape& shape, onnx::TensorShapeProto& proto) {
    for (const Dim& dim : shape) {
      auto& added = *proto.add_dim();
      if (dim.constant()) {
        added.set_dim_value(*dim.constant());
      } else if (dim.is_known()) {
        const auto index = std::ranges::find(dims_, dim) - dims_.begin();
        if (index == std::ssize(dims_)) dims_.push_back(dim);
        added.set_dim_param(std::to_string(index));
      }
    }
  }

  std::vector<Dim> dims_;
};

class NodeContext final : public onnx::InferenceContext {
 public:
  NodeContext(const Node& node, TypeBridge& bridge)
      : outputs(node.outputs().size()), node_(node), inputs_(node.inputs().size()) {
    for (size_t slot = 0; slot < inputs_.size(); ++slot) {
      if (node.inputs()[slot] != nullptr) bridge.fill(node.input(slot).type, inputs_[slot]);
    }
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    const Attribute* attribute = node_.attribute(name);
    if (attribute == nullptr) return nullptr;
    const auto [entry, added] = attributes_.try_emplace(name);
    return !added || entry->second.ParseFromString(encode_attribute(*attribute)) ? &entry->second : nullptr;
  }
  size_t getNumInputs() const override { return inputs_.size(); }
  const onnx::TypeProto* getInputType(size_t slot) const override {
    return node_.optional_input(slot) != nullptr ? &inputs_[slot] : nullptr;
  }
  const onnx::TensorProto* getInputData(size_t slot) const override {
    const std::optional<Tensor> tensor =
        node_.optional_input(slot) != nullptr ? known_data(node_.input(slot)) : std::nullopt;
    if (!tensor || tensor->count() > kLargestShownConstant) return nullptr;
    const auto [entry, added] = constants_.try_emplace(slot);
    return !added || entry->second.ParseFromString(encode_tensor(*tensor)) ? &entry->second : nullptr;
  }
  size_t getNumOutputs() const override { return outputs.size(); }
  onnx::TypeProto* getOutputType(size_t slot) override { return &outputs.at(slot); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& /*name*/) override { return nullptr; }
  const onnx::SparseTensorProto* getInputSparseData(size_t /*slot*/) const override { return nullptr; }
  const onnx::TensorShapeProto* getSymbolicInput(size_t /*slot*/) const override { return nullptr; }

  std::vector<onnx::TypeProto> outputs;

 private:
  const Node& node_;
  std::vector<onnx::TypeProto> inputs_;
  mutable std::map<std::string, onnx::AttributeProto> attributes_;
  mutable std::map<size_t, onnx::TensorProto> constants_;
};

}  // namespace

InferredTypes infer_with_libonnx(const Node& node) {
  InferredTypes result{std::vector<Type>(node.outputs().size())};
  const auto is_untyped = [](const Value* input) { return input != nullptr && !input->type.is_complete(); };
  if (std::ranges::any_of(node.inputs(), is_untyped)) return result;

  TypeBridge bridge;
  NodeContext context(node, bridge);
  try {
    guard_inference(*node.schema->source, context);
    node.schema->source->GetTypeAndShapeInferenceFunction()(context);
  } catch (const std::exception& error) {
    result.problem = printable(error.what());
  }
  for (size_t slot = 0; slot < result.outputs.size(); ++slot) {
    const Type type = bridge.read(context.outputs[slot]);
    result.outputs[slot] = result.problem.empty() ? type : without_shape(type);
  }
  return result;
}

}  // namespace onnxsmith
