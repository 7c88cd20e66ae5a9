#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "platform/staged_folder.h"
#include "platform/system.h"

namespace onnxsmith {

// A model of opset 17 as a text file, in a folder of its own that goes when this does.
class TextModel {
 public:
  explicit TextModel(const std::string& graph) {
    std::ofstream(path()) << R"(<ir_version: 8, opset_import: ["" : 17]>)" << graph;
  }

  std::filesystem::path path() const { return path_; }

 private:
  StagedFolder folder_{scratch_folder() / "onnxsmith-test"};
  std::filesystem::path path_ = folder_.place_for("in.onnxtxt");
};

}  // namespace onnxsmith
