#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "ir/model.h"

namespace onnxsmith {

// What a rewritten model calls the values that the original knows by other names.
struct Renaming : std::map<std::string, std::string> {
  const std::string& operator()(const std::string& name) const {
    const auto found = find(name);
    return found != end() ? found->second : name;
  }
};

struct Candidate {
  Model& model;
  std::filesystem::path path;  // the file that was written from it
  Renaming renamed;
};

}  // namespace onnxsmith
