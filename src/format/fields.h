#pragma once

#include <array>
#include <cstdint>

// The field numbers of onnx.proto that onnxsmith interprets.
namespace onnxsmith::field {

// clang-format off
namespace model { enum : std::uint32_t {
  ir_version = 1, producer_name = 2, producer_version = 3, model_version = 5, doc_string = 6, graph = 7,
  opset_import = 8, metadata_props = 14, training_info = 20, functions = 25,
}; }
namespace opset { enum : std::uint32_t { domain = 1, version = 2 }; }
namespace entry { enum : std::uint32_t { key = 1, value = 2 }; }
namespace graph {
enum : std::uint32_t {
  node = 1, name = 2, initializer = 5, input = 11, output = 12, value_info = 13, quantization_annotation = 14,
  sparse_initializer = 15, doc_string = 10, metadata_props = 16,
};
}
namespace node {
enum : std::uint32_t {
  input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8, device_configurations = 10,
  doc_string = 6, metadata_props = 9,
};
}
namespace attribute {
enum : std::uint32_t {
  name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9, tensors = 10, graphs = 11, tp = 14,
  type_protos = 15, type = 20, ref_attr_name = 21, sparse_tensor = 22, sparse_tensors = 23, doc_string = 13,
};
// The field that holds the value, by AttributeKind.
inline constexpr std::array<std::uint32_t, 15> kOfKind{
    0, f, i, s, t, g, floats, ints, strings, tensors, graphs, sparse_tensor, sparse_tensors, tp, type_protos};
}
namespace tensor {
enum : std::uint32_t {
  dims = 1, data_type = 2, segment = 3, float_data = 4, int32_data = 5, string_data = 6, int64_data = 7, name = 8,
  raw_data = 9, double_data = 10, uint64_data = 11, external_data = 13, data_location = 14,
  doc_string = 12, metadata_props = 16,
};
}
// Of a SequenceProto and an OptionalProto alike.
namespace container { enum : std::uint32_t { name = 1, tensor = 3, sequence = 5 }; }
namespace sparse { enum : std::uint32_t { values = 1, indices = 2, dims = 3 }; }
namespace function {
enum : std::uint32_t {
  name = 1, input = 4, output = 5, attribute = 6, node = 7, opset_import = 9, domain = 10, attribute_proto = 11,
  value_info = 12, overload = 13, doc_string = 8,
};
}
namespace value_info { enum : std::uint32_t { name = 1, type = 2, doc_string = 3, metadata_props = 4 }; }
namespace type { enum : std::uint32_t { tensor = 1, sequence = 4, map = 5, opaque = 7, sparse_tensor = 8, optional = 9 }; }
// Of tensor and sparse tensor types; a map keeps its key type and its value type in the same two.
namespace tensor_type { enum : std::uint32_t { elem_type = 1, shape = 2 }; }
namespace shape { enum : std::uint32_t { dim = 1 }; }
namespace dim { enum : std::uint32_t { value = 1, param = 2 }; }
namespace annotation { enum : std::uint32_t { tensor_name = 1, parameter_names = 2 }; }
namespace device_configuration { enum : std::uint32_t { sharding_spec = 2 }; }
namespace sharding_spec { enum : std::uint32_t { tensor_name = 1 }; }
namespace training { enum : std::uint32_t { initialization = 1, algorithm = 2, initialization_binding = 3, update_binding = 4 }; }
// clang-format on

}  // namespace onnxsmith::field
