#pragma once

#include <map>
#include <string_view>

namespace onnxsmith {

// Collects the names of values from the messages that are carried through uninterpreted. Those values must stay.
class References {
 public:
  void add_quantization_annotation(std::string_view message);
  void add_training_info(std::string_view message);

  // For each name, whether training replaces the value.
  const std::map<std::string_view, bool>& names() const { return names_; }

 private:
  void add_reads_of_graph(std::string_view message, size_t depth);

  std::map<std::string_view, bool> names_;
};

}  // namespace onnxsmith
