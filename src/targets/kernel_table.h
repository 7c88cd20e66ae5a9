#pragma once

#include <map>

#include "ir/model.h"
#include "targets/table.h"

namespace onnxsmith {

// The kernels of one execution provider of ONNX Runtime. A row holds an operator, the first and the last version of
// its schema that the kernel serves, and the types that it takes for each type constraint or input.
class KernelTable {
 public:
  explicit KernelTable(std::string_view name);

  std::string_view source() const { return source_; }
  bool has_operator(const Node& node) const;
  // With `from` data counted as `to`, wherever the schema allows that.
  bool has_kernel(const Node& node, DType from = DType::undefined, DType to = DType::undefined) const;

 private:
  struct Kernel {
    std::int64_t first;
    std::int64_t last;
    std::map<std::string_view, TypeSet> types;
  };

  std::vector<const Kernel*> kernels_for(const Node& node) const;

  std::string_view source_;
  std::multimap<std::string_view, Kernel> kernels_;
};

}  // namespace onnxsmith
