#include "ir/op.h"

#include <algorithm>
#include <array>

namespace onnxsmith {
namespace {

#define ONNXSMITH_NAME(name) #name,
constexpr std::array<std::string_view, kOpCount - 1> kNames{ONNXSMITH_OPS(ONNXSMITH_NAME)};
#undef ONNXSMITH_NAME
static_assert(std::ranges::is_sorted(kNames));

}  // namespace

Op op_from_name(std::string_view name) {
  const auto found = std::ranges::lower_bound(kNames, name);
  return found != kNames.end() && *found == name ? static_cast<Op>(found - kNames.begin()) : Op::Other;
}

std::string_view name_of(Op op) { return op == Op::Other ? "" : kNames[static_cast<size_t>(op)]; }

}  // namespace onnxsmith
