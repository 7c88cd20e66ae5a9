#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "format/wire_writer.h"
#include "ir/model.h"

namespace onnxsmith {

// A binary model whose weights have not been read yet.
struct EncodedModel {
  struct Placement {
    std::uint64_t offset;
    Tensor tensor;
  };

  void write_data(TemporaryFile& file, const WriteProgress& progress) const;

  WireWriter message;
  std::vector<Placement> external;  // the contents of the data file
  std::uint64_t data_size = 0;
};

// What protobuf can parse.
inline constexpr std::uint64_t kMaxMessageBytes = 0x7fffffff;

// With a `data_location`, the large tensors go to that file. The nodes must be sorted.
EncodedModel encode_model(Model& model, const std::string& data_location = {});

// Some nodes of a main graph, in order. The weights that they read come along, unless they are listed as inputs.
struct GraphPart {
  std::vector<const Node*> nodes;
  std::vector<std::pair<const Value*, Type>> inputs;
  std::vector<const Value*> outputs;
};

// A model that holds the part alone, for a runtime. Its outputs have no declared types.
EncodedModel encode_part(const Model& model, const GraphPart& part, const std::string& data_location);

// The fields of an AttributeProto, and of a TensorProto.
std::string encode_attribute(const Attribute& attribute);
std::string encode_tensor(const Tensor& tensor);

// Bytes that add outputs to the main graph when they are appended to a binary model.
std::string encode_added_outputs(const std::vector<std::string>& names);

}  // namespace onnxsmith
