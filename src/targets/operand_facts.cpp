#include "targets/operand_facts.h"

#include <algorithm>

#include "base/text.h"
#include "targets/codes.h"

namespace onnxsmith {

std::vector<DType> dtypes_of(const Node& node) {
  std::vector<DType> dtypes;
  for (const Values values : {node.inputs(), node.outputs()}) {
    for (const Value* value : values) {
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

void examine_ranks(const Node& node, std::vector<Violation>& violations) {
  constexpr std::int64_t kHighestRank = 8;
  const auto is_too_high = [](const Value* value) {
    return value != nullptr && value->rank().value_or(0) > kHighestRank;
  };
  if (std::ranges::any_of(node.inputs(), is_too_high) || std::ranges::any_of(node.outputs(), is_too_high))
    violations.push_back(
        {code::kUnsupportedShape, Severity::error, about::kLayout, node.op_type + " has a tensor of more than 8 dims"});
}

}  // namespace onnxsmith
