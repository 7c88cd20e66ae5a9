#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "format/read_notes.h"
#include "format/sniff.h"
#include "ir/model.h"

namespace onnxsmith {

struct LoadedModel {
  std::unique_ptr<Model> model;
  ReadNotes notes;
  Encoding encoding = Encoding::binary;
  std::vector<std::filesystem::path> data_files;
  std::uint64_t bytes = 0;  // data files included
};

// Lenient reading goes on past a missing data file, and past values that are made twice or never.
enum class Leniency { strict, lenient };

// Reads binary or text, whichever the file holds, without reading its weights. Nodes are left in the file's order and
// their operators unresolved. Throws input errors.
LoadedModel read_model(const std::filesystem::path& path, Leniency leniency = Leniency::strict);

// A binary model without external data that this program made itself.
std::unique_ptr<Model> decode_model(std::string_view bytes);

// A file that holds one TensorProto.
StoredTensor read_tensor_file(const std::filesystem::path& path);
// The tensors of a SequenceProto, or of an OptionalProto that holds one or a sequence of them.
std::vector<Tensor> read_container_file(const std::filesystem::path& path, bool is_optional);

}  // namespace onnxsmith
