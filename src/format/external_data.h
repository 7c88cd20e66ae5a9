#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "format/read_notes.h"
#include "platform/mapped_file.h"

namespace onnxsmith {

// The data files of one model. A location must stay inside the model's folder, as the path was given or as its links
// resolve: the second is how model hubs lay out their caches.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path model_path, ReadNotes* notes = nullptr)
      : model_path_(std::move(model_path)), notes_(notes) {}

  // The `size` bytes that a tensor's external_data entries point to. Throws an input error, or with lenient notes gives
  // a range of no file.
  FileRange locate(std::string_view tensor_name, const std::vector<std::string_view>& entries, std::uint64_t size);

  std::vector<std::shared_ptr<const MappedFile>> files() const;

 private:
  FileRange find(std::string_view tensor_name, const std::vector<std::string_view>& entries, std::uint64_t size);
  const std::shared_ptr<const MappedFile>& open(const std::string& location);

  std::filesystem::path model_path_;
  ReadNotes* notes_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
};

}  // namespace onnxsmith
