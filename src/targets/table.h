#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "tensor/dtype.h"

namespace onnxsmith {

// A file of tables/: a comment that names the source, then rows of tab-separated columns.
struct Table {
  explicit Table(std::string_view name);

  std::string_view source;
  std::vector<std::vector<std::string_view>> rows;  // each of four columns
};

class TypeSet {
 public:
  // Names with commas between them. Those of containers are passed over.
  explicit TypeSet(std::string_view names = {});

  // An unknown type gets the benefit of the doubt.
  bool holds(DType dtype) const { return dtype == DType::undefined || dtypes_[static_cast<size_t>(dtype)]; }

 private:
  std::bitset<kDTypeCount> dtypes_;
};

}  // namespace onnxsmith
