#include "format/encode.h"

#include <set>

#include "format/fields.h"
#include "format/sharding.h"
#include "format/type_codec.h"

namespace onnxsmith {
namespace {

constexpr std::uint64_t kPageBytes = 4096;
// Smaller tensors stay in the model, where inference can see them and where they waste no page.
constexpr std::uint64_t kSmallestExternal = 4096;

// Shape inference reads sizes and axes only from within the model.
bool may_be_read_by_inference(const Tensor& tensor) {
  constexpr std::uint64_t kLongestList = 1 << 16;
  return (tensor.dtype() == DType::int64 || tensor.dtype() == DType::int32) && tensor.rank() == 1 &&
         tensor.count() <= kLongestList;
}

class Encoder {
 public:
  Encoder(EncodedModel& encoded, std::string data_location)
      : encoded_(encoded), out_(encoded.message), data_location_(std::move(data_location)) {}

  void model(Model& model) {
    out_.integer(field::model::ir_version, model.ir_version);
    out_.encoded(model.extra);
    out_.message(field::model::graph, [&] { graph(model.graph()); });
    opsets(field::model::opset_import, model.graph());
    for (const Function& each : model.functions) out_.message(field::model::functions, [&] { function(each); });
  }

  void model(const Model& model, const GraphPart& part) {
    // From this version on, weights need not be listed as inputs.
    constexpr std::int64_t kFirstWithPlainWeights = 4;
    out_.integer(field::model::ir_version, std::max(model.ir_version, kFirstWithPlainWeights));
    out_.message(field::model::graph, [&] { graph(part); });
    opsets(field::model::opset_import, model.graph());
    for (const Function& each : model.functions) out_.message(field::model::functions, [&] { function(each); });
  }

  void tensor(const Tensor& tensor, std::string_view name, std::string_view extra, bool may_be_external) {
    namespace f = field::tensor;
    for (const std::int64_t dim : tensor.shape()) out_.integer(f::dims, dim);
    out_.integer(f::data_type, static_cast<std::int64_t>(tensor.dtype()));
    out_.optional_bytes(f::name, name);
    if (tensor.dtype() == DType::string) {
      for (const std::string& text : tensor.strings()) out_.bytes(f::string_data, text);
    } else if (may_be_external && !data_location_.empty() && tensor.byte_size() >= kSmallestExternal &&
               !may_be_read_by_inference(tensor)) {
      place_externally(tensor);
    } else {
      out_.payload(f::raw_data, tensor);
    }
    out_.encoded(extra);
  }

  void attribute(const Attribute& attribute, bool may_be_external = true) {
    out_.bytes(field::attribute::name, attribute.name);
    const std::uint32_t number = field::attribute::kOfKind[static_cast<size_t>(attribute.kind)];
    switch (attribute.reference.empty() ? attribute.kind : AttributeKind::undefined) {
      case AttributeKind::undefined: break;
      case AttributeKind::integer:
      case AttributeKind::integers:
        for (const std::int64_t item : attribute.ints) out_.integer(number, item);
        break;
      case AttributeKind::real:
      case AttributeKind::reals:
        for (const float item : attribute.floats) out_.real(number, item);
        break;
      case AttributeKind::tensor:
      case AttributeKind::tensors:
        for (const StoredTensor& item : attribute.tensors) stored(number, item, item.name, may_be_external);
        break;
      case AttributeKind::sparse_tensor:
      case AttributeKind::sparse_tensors:
        for (const SparseTensor& item : attribute.sparse_tensors) sparse(number, item, item.values.name);
        break;
      case AttributeKind::graph:
      case AttributeKind::graphs:
        for (const Graph* item : attribute.graphs) out_.message(number, [&] { graph(*item); });
        break;
      default:
        for (const std::string& item : attribute.strings) out_.bytes(number, item);
    }
    out_.integer(field::attribute::type, static_cast<std::int64_t>(attribute.kind));
    out_.optional_bytes(field::attribute::ref_attr_name, attribute.reference);
    out_.encoded(attribute.extra);
  }

 private:
  void place_externally(const Tensor& tensor) {
    const std::uint64_t offset = (encoded_.data_size + kPageBytes - 1) / kPageBytes * kPageBytes;
    encoded_.external.push_back({offset, tensor});
    encoded_.data_size = offset + tensor.byte_size();
    const auto entry = [&](std::string_view key, const std::string& value) {
      out_.message(field::tensor::external_data, [&] {
        out_.bytes(field::entry::key, key);
        out_.bytes(field::entry::value, value);
      });
    };
    entry("location", data_location_);
    entry("offset", std::to_string(offset));
    entry("length", std::to_string(tensor.byte_size()));
    out_.integer(field::tensor::data_location, 1);
  }

  void stored(std::uint32_t number, const StoredTensor& item, std::string_view name, bool may_be_external) {
    out_.message(number, [&] { tensor(item.tensor, name, item.extra, may_be_external); });
  }

  // Always inline: the onnx package does not load external data for sparse tensors.
  void sparse(std::uint32_t number, const SparseTensor& item, std::string_view name) {
    out_.message(number, [&] {
      stored(field::sparse::values, item.values, name, false);
      stored(field::sparse::indices, item.indices, item.indices.name, false);
      for (const std::int64_t dim : item.shape) out_.integer(field::sparse::dims, dim);
      out_.encoded(item.extra);
    });
  }

  void node(const Node& node) {
    namespace f = field::node;
    for (const Value* input : node.inputs())
      out_.bytes(f::input, input != nullptr ? std::string_view(input->name()) : "");
    for (const Value* output : node.outputs())
      out_.bytes(f::output, output != nullptr ? std::string_view(output->name()) : "");
    out_.optional_bytes(f::name, node.name);
    out_.bytes(f::op_type, node.op_type);
    for (const Attribute& each : node.attributes) out_.message(f::attribute, [&] { attribute(each); });
    out_.optional_bytes(f::domain, node.domain);
    out_.optional_bytes(f::overload, node.overload);
    out_.encoded(node.is_sharded ? with_sharded_names(node) : node.extra);
  }

  void declaration(std::uint32_t number, const Value& value, const Declaration& declared) {
    out_.message(number, [&] { write_value_info(out_, value.name(), declared); });
  }

  void initializer(const Value& value) {
    if (value.stored) stored(field::graph::initializer, *value.stored, value.name(), true);
    if (value.sparse) sparse(field::graph::sparse_initializer, *value.sparse, value.name());
  }

  void graph(const GraphPart& part) {
    namespace f = field::graph;
    out_.bytes(f::name, "part");
    std::set<std::uint32_t> written;
    for (const auto& [input, type] : part.inputs) {
      declaration(f::input, *input, {type});
      written.insert(input->id());
    }
    for (const Node* each : part.nodes) {
      out_.message(f::node, [&] { node(*each); });
      for (const Value* read : dependencies(*each)) {
        if (read->is_initializer() && written.insert(read->id()).second) initializer(*read);
      }
    }
    for (const Value* output : part.outputs)
      out_.message(f::output, [&] { out_.bytes(field::value_info::name, output->name()); });
  }

  void graph(const Graph& graph) {
    namespace f = field::graph;
    for (const Node& each : graph.nodes()) out_.message(f::node, [&] { node(each); });
    out_.bytes(f::name, graph.name.empty() ? "graph" : graph.name);
    for (const Value* value : graph.initializers()) initializer(*value);

    const bool lists_initializers = graph.model().ir_version < 4;
    for (const Value* input : graph.inputs())
      declaration(f::input, *input, input->declared ? *input->declared : Declaration{input->type});
    for (const Value* value : graph.initializers()) {
      if (lists_initializers)
        declaration(f::input, *value, {value->type, "", value->declared ? value->declared->extra : ""});
    }
    for (size_t slot = 0, count = graph.visible_output_count(); slot < count; ++slot) {
      declaration(f::output, *graph.outputs()[slot], graph.output_slots[slot].declared);
    }
    for_each_value(graph, [&](const Value& value) {
      const bool is_listed = value.is_input() || (lists_initializers && value.is_initializer());
      if (value.declared && !is_listed) declaration(f::value_info, value, *value.declared);
    });
    out_.encoded(graph.extra);
  }

  void function(const Function& function) {
    namespace f = field::function;
    const Graph& body = *function.body;
    out_.bytes(f::name, function.name);
    for (const Value* input : body.inputs()) out_.bytes(f::input, input->name());
    for (size_t slot = 0, count = body.visible_output_count(); slot < count; ++slot)
      out_.bytes(f::output, body.outputs()[slot]->name());
    for (const std::string& name : function.attribute_names) out_.bytes(f::attribute, name);
    for (const Node& each : body.nodes()) out_.message(f::node, [&] { node(each); });
    opsets(f::opset_import, body);
    out_.bytes(f::domain, function.domain);
    // The onnx package does not load their external data.
    for (const Attribute& each : function.attribute_defaults)
      out_.message(f::attribute_proto, [&] { attribute(each, false); });
    for_each_value(body, [&](const Value& value) {
      if (value.declared && value.declared->type.is_complete()) declaration(f::value_info, value, *value.declared);
    });
    out_.optional_bytes(f::overload, function.overload);
    out_.encoded(function.extra);
  }

  void opsets(std::uint32_t number, const Graph& root) {
    for (const OpsetImport& import : root.opsets) {
      out_.message(number, [&] {
        out_.bytes(field::opset::domain, import.domain);
        out_.integer(field::opset::version, import.version);
        out_.encoded(import.extra);
      });
    }
  }

  EncodedModel& encoded_;
  WireWriter& out_;
  std::string data_location_;
};

}  // namespace

void EncodedModel::write_data(TemporaryFile& file, const WriteProgress& progress) const {
  if (!external.empty()) file.reserve(external.back().offset + external.back().tensor.byte_size());
  for (const Placement& placement : external) {
    file.append(std::string(placement.offset - file.size(), '\0'));
    append_tensor(file, placement.tensor);
    progress(file.size());
  }
}

EncodedModel encode_model(Model& model, const std::string& data_location) {
  EncodedModel encoded;
  Encoder(encoded, data_location).model(model);
  return encoded;
}

EncodedModel encode_part(const Model& model, const GraphPart& part, const std::string& data_location) {
  EncodedModel encoded;
  Encoder(encoded, data_location).model(model, part);
  return encoded;
}

std::string encode_attribute(const Attribute& attribute) {
  EncodedModel encoded;
  Encoder(encoded, {}).attribute(attribute);
  return encoded.message.to_string();
}

std::string encode_tensor(const Tensor& tensor) {
  EncodedModel encoded;
  Encoder(encoded, {}).tensor(tensor, {}, {}, false);
  return encoded.message.to_string();
}

std::string encode_added_outputs(const std::vector<std::string>& names) {
  WireWriter out;
  for (const std::string& name : names) {
    out.message(field::model::graph,
                [&] { out.message(field::graph::output, [&] { out.bytes(field::value_info::name, name); }); });
  }
  return out.to_string();
}

}  // namespace onnxsmith
