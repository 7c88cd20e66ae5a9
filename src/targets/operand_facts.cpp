#include "targets/operand_facts.h"

#include <algorithm>

#include "base/text.h"

namespace onnxsmith {

std::vector<DType> dtypes_of(const Node& node) {
  std::vector<DType> dtypes;
  for (const auto* values : {&node.inputs(), &node.outputs()}) {
    for (const Value* value : *values) {
      if (value != nullptr && value->dtype() != DType::undefined && std::ranges::count(dtypes, value->dtype()) == 0)
        dtypes.push_back(value->dtype());
    }
  }
  return dtypes;
}

std::string types_of(const Node& node) {
  std::vector<std::string> names;
  for (const DType dtype : dtypes_of(node)) names.emplace_back(name_of(dtype));
  return join(names, " with ");
}

std::int64_t highest_rank(const Node& node) {
  std::int64_t rank = 0;
  for (const auto* values : {&node.inputs(), &node.outputs()}) {
    for (const Value* value : *values) rank = std::max(rank, value != nullptr ? value->rank().value_or(0) : 0);
  }
  return rank;
}

}  // namespace onnxsmith
