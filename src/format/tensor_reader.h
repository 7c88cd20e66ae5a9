#pragma once

#include <memory>
#include <string_view>

#include "format/external_data.h"
#include "ir/attribute.h"

namespace onnxsmith {

// Reads tensor messages. Large payloads are left where they are, in the mapped file or in a data file.
class TensorReader {
 public:
  // Without a `file`, the messages lie in memory and every payload is copied.
  TensorReader(std::shared_ptr<const MappedFile> file, ExternalData& external)
      : file_(std::move(file)), external_(external) {}

  StoredTensor read(std::string_view message) const;
  SparseTensor read_sparse(std::string_view message) const;

  // Reports that the header of a message was read, which is enough to bring pages of the mapping in.
  void touch(std::string_view message) const;

 private:
  bool is_mapped(std::string_view bytes) const;
  Tensor keep(DType dtype, Ints shape, std::string_view bytes) const;

  std::shared_ptr<const MappedFile> file_;
  ExternalData& external_;
};

}  // namespace onnxsmith
