#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "onnxsmith/inspect.h"

namespace onnxsmith::cli {

// The page of --report: one file with the JSON reports as its data. With an empty path it does nothing.
class Page {
 public:
  // Throws if the page could not be written, or would replace one of the models.
  Page(std::filesystem::path path, const std::vector<std::filesystem::path>& models);

  // A model that cannot be read is left out.
  void add_inspection(std::string_view key, const std::filesystem::path& model, InspectOptions options);
  void write(std::string_view key, const std::string& json);

 private:
  void add(std::string_view key, const std::string& json);

  std::filesystem::path path_;
  std::string data_;
};

}  // namespace onnxsmith::cli
