#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace onnxsmith {

// A model of opset 17 as a text file, in a folder of its own that goes when this does.
class TextModel {
 public:
  explicit TextModel(const std::string& graph) {
    std::string pattern = testing::TempDir() + "onnxsmith-XXXXXX";
    folder_ = mkdtemp(pattern.data());
    std::ofstream(path()) << R"(<ir_version: 8, opset_import: ["" : 17]>)" << graph;
  }
  TextModel(const TextModel&) = delete;
  TextModel& operator=(const TextModel&) = delete;
  ~TextModel() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::filesystem::path path() const { return folder_ / "in.onnxtxt"; }

 private:
  std::filesystem::path folder_;
};

}  // namespace onnxsmith
