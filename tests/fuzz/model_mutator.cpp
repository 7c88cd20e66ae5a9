#include "fuzz/model_mutator.h"

#include <onnx/defs/schema.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <random>

namespace onnxsmith::fuzz {
namespace {

constexpr std::array<std::int64_t, 10> kEdgeIntegers{INT64_MAX, INT64_MIN, INT64_MAX - 1, -INT64_MAX, INT32_MAX,
                                                     INT32_MIN, 1LL << 32, 1LL << 62,     65536,      255};
constexpr std::array kEdgeFloats{0.F, -0.F, 1.F, -1.F, 0.5F, 2.F, 1e-30F, 1e19F, FLT_MAX, -FLT_MAX, INFINITY, NAN};

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, unsigned seed) : model_(model), random_(seed) { collect(*model.mutable_graph()); }

  void mutate() {
    switch (below(12)) {
      case 0:
      case 1: return model_.set_model_version(static_cast<std::int64_t>(random_() >> 1));
      case 2:
        if (model_.opset_import_size() > 0) pick(*model_.mutable_opset_import()).set_version(1 + below(27));
        return;
      case 3:
      case 4: return ports_.empty() ? void() : mutate(*pick(ports_)->mutable_type()->mutable_tensor_type());
      case 5:
      case 6: return tensors_.empty() ? void() : mutate(*pick(tensors_));
      case 7: return freeze_input();
      default: return nodes_.empty() ? void() : mutate(*pick(nodes_));
    }
  }

 private:
  int below(size_t limit) { return static_cast<int>(random_() % limit); }
  template <class Items>
  auto pick(Items& items) -> decltype(items[0]) {
    return items[below(items.size())];
  }
  std::int64_t integer() { return below(4) == 0 ? pick(kEdgeIntegers) : below(10) - 4; }

  void collect(onnx::GraphProto& graph) {
    for (auto* ports : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
      for (onnx::ValueInfoProto& port : *ports) ports_.push_back(&port);
    }
    for (const onnx::ValueInfoProto& input : graph.input()) names_.push_back(input.name());
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
      tensors_.push_back(&tensor);
      names_.push_back(tensor.name());
    }
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      nodes_.push_back(&node);
      names_.insert(names_.end(), node.output().begin(), node.output().end());
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) tensors_.push_back(attribute.mutable_t());
        if (attribute.has_g()) collect(*attribute.mutable_g());
      }
    }
  }

  template <class List, class Make>
  void mutate_list(List& list, Make make) {
    if (list.empty() || below(5) == 0) {
      *list.Add() = make();
    } else if (below(5) == 0) {
      list.RemoveLast();
    } else {
      pick(list) = make();
    }
  }

  void mutate(onnx::TypeProto::Tensor& type) {
    if (below(4) == 0) return type.set_elem_type(below(25));
    if (below(10) == 0) return type.clear_shape();
    mutate_list(*type.mutable_shape()->mutable_dim(), [&] {
      onnx::TensorShapeProto::Dimension dim;
      below(4) == 0 ? dim.set_dim_param(below(2) == 0 ? "N" : "M") : dim.set_dim_value(integer());
      return dim;
    });
  }

  // Keeps the shape and the data in step.
  void mutate(onnx::TensorProto& tensor) {
    const bool is_int64 = tensor.data_type() == onnx::TensorProto::INT64;
    const bool is_float = tensor.data_type() == onnx::TensorProto::FLOAT;
    std::string& raw = *tensor.mutable_raw_data();
    if (below(4) == 0 || !(is_int64 || is_float)) {
      tensor.clear_dims();
      for (int rank = below(3); rank > 0; --rank) tensor.add_dims(below(5));
      refill(tensor, below(4) == 0 || !(is_int64 || is_float) ? 1 + below(13) : tensor.data_type());
    } else if (is_int64 && raw.size() >= 8) {
      const std::int64_t number = integer();
      std::memcpy(raw.data() + size_t{8} * below(raw.size() / 8), &number, 8);
    } else if (is_float && raw.size() >= 4) {
      std::memcpy(raw.data() + size_t{4} * below(raw.size() / 4), &pick(kEdgeFloats), 4);
    } else if (is_int64 && tensor.int64_data_size() > 0) {
      pick(*tensor.mutable_int64_data()) = integer();
    } else if (tensor.float_data_size() > 0) {
      pick(*tensor.mutable_float_data()) = pick(kEdgeFloats);
    }
  }

  void refill(onnx::TensorProto& tensor, int type) {
    onnx::TensorProto fresh;
    fresh.set_name(tensor.name());
    fresh.set_data_type(type);
    *fresh.mutable_dims() = tensor.dims();
    std::int64_t count = 1;
    for (const std::int64_t dim : tensor.dims()) count *= dim;
    for (; count > 0; --count) {
      switch (type) {
        case onnx::TensorProto::FLOAT: fresh.add_float_data(pick(kEdgeFloats)); break;
        case onnx::TensorProto::DOUBLE: fresh.add_double_data(pick(kEdgeFloats)); break;
        case onnx::TensorProto::INT64: fresh.add_int64_data(integer()); break;
        case onnx::TensorProto::STRING: fresh.add_string_data("1"); break;
        default: fresh.add_int32_data(static_cast<std::int32_t>(integer()));
      }
    }
    tensor = fresh;
  }

  // Operands that are constant reach the most code.
  void freeze_input() {
    auto& inputs = *model_.mutable_graph()->mutable_input();
    if (inputs.empty() || inputs.rbegin()->type().tensor_type().shape().dim_size() > 5) return;
    const onnx::ValueInfoProto& input = *inputs.rbegin();
    onnx::TensorProto& tensor = *model_.mutable_graph()->add_initializer();
    tensor.set_name(input.name());
    const auto& dims = input.type().tensor_type().shape().dim();
    for (const auto& dim : dims) tensor.add_dims(std::clamp<std::int64_t>(dim.dim_value(), 1, dims.size() > 1 ? 3 : 8));
    refill(tensor, input.type().tensor_type().elem_type());
    inputs.RemoveLast();
  }

  void mutate(onnx::AttributeProto& attribute) {
    switch (attribute.type()) {
      case onnx::AttributeProto::INT: return attribute.set_i(integer());
      case onnx::AttributeProto::INTS: return mutate_list(*attribute.mutable_ints(), [&] { return integer(); });
      case onnx::AttributeProto::FLOAT: return attribute.set_f(pick(kEdgeFloats));
      case onnx::AttributeProto::FLOATS:
        return mutate_list(*attribute.mutable_floats(), [&] { return pick(kEdgeFloats); });
      case onnx::AttributeProto::STRING: {
        constexpr std::string_view kLetters = "abij,.-> _";
        std::string& text = *attribute.mutable_s();
        text.replace(below(text.size() + 1), below(3), below(2), pick(kLetters));
        return;
      }
      default: return;
    }
  }

  void add_attribute(onnx::NodeProto& node) {
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), node.domain());
    if (schema == nullptr || schema->attributes().empty()) return;
    std::vector<const onnx::OpSchema::Attribute*> specs;
    for (const auto& [name, spec] : schema->attributes()) specs.push_back(&spec);
    const onnx::OpSchema::Attribute& spec = *pick(specs);
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(spec.name);
    attribute.set_type(spec.type);
    for (int count = below(4); count >= 0; --count) mutate(attribute);
  }

  void mutate(onnx::NodeProto& node) {
    static const std::vector<onnx::OpSchema> schemas = onnx::OpSchemaRegistry::get_all_schemas();
    switch (below(10)) {
      case 0: return node.set_op_type(pick(schemas).Name());
      case 1:
      case 2: return mutate_list(*node.mutable_input(), [&] { return pick(names_); });
      case 3:
        return mutate_list(*node.mutable_output(), [&] { return below(2) == 0 ? "" : std::to_string(random_()); });
      case 4: return node.attribute_size() > 0 ? node.mutable_attribute()->RemoveLast() : void();
      case 5:
      case 6: return add_attribute(node);
      default: return node.attribute_size() > 0 ? mutate(pick(*node.mutable_attribute())) : void();
    }
  }

  onnx::ModelProto& model_;
  std::mt19937_64 random_;
  std::vector<onnx::NodeProto*> nodes_;
  std::vector<onnx::TensorProto*> tensors_;
  std::vector<onnx::ValueInfoProto*> ports_;
  std::vector<std::string> names_{""};
};

}  // namespace

std::string mutated_model(std::string_view bytes, unsigned seed) {
  onnx::ModelProto model;
  if (!model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !model.has_graph()) return {};
  // A change can free what an earlier Mutator points to.
  for (unsigned step = 0; step <= seed % 3; ++step) Mutator(model, seed + step).mutate();
  return model.SerializeAsString();
}

}  // namespace onnxsmith::fuzz
