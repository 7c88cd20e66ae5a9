#pragma once

#include <map>
#include <string>

namespace onnxsmith {

// What a rewritten model calls the values that the original knows by other names. An empty name is for one that is
// not to be compared.
struct Renaming : std::map<std::string, std::string> {
  const std::string& operator()(const std::string& name) const {
    const auto found = find(name);
    return found != end() ? found->second : name;
  }
};

}  // namespace onnxsmith
