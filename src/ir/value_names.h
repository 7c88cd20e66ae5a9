#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// The values of one graph, as flags name them. `flag` is for the usage error, which lists the nearest names.
class ValueNames {
 public:
  explicit ValueNames(Graph& graph);

  Value* find(std::string_view name) const;
  Value& named(std::string_view name, std::string_view flag) const;
  // Each text is a name, or several with commas between. Names may hold commas too, so the longest match counts.
  std::vector<Value*> listed(const std::vector<std::string>& texts, std::string_view flag) const;

 private:
  std::map<std::string, Value*, std::less<>> values_;
};

}  // namespace onnxsmith
