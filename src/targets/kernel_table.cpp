#include "targets/kernel_table.h"

#include <algorithm>

#include "base/text.h"
#include "ops/schema.h"

namespace onnxsmith {

KernelTable::KernelTable(std::string_view name) {
  const Table table(name);
  source_ = table.source;
  for (const auto& row : table.rows) {
    Kernel kernel{parse_integer(row[1]).value(), parse_integer(row[2]).value()};
    for (const std::string_view constraint : split(row[3], ' ')) {
      const size_t equals = constraint.find('=');
      kernel.types.emplace(constraint.substr(0, equals), constraint.substr(equals + 1));
    }
    kernels_.emplace(row[0], std::move(kernel));
  }
}

std::vector<const KernelTable::Kernel*> KernelTable::kernels_for(const Node& node) const {
  const Schema* schema =
      node.schema != nullptr ? node.schema : find_schema(node.domain, node.op_type, node.graph().opset(node.domain));
  // Without a schema it is one of the runtime's own operators, or a standard one that the runtime had first.
  const bool is_standard = node.domain.empty() && op_from_name(node.op_type) != Op::Other;
  const std::int64_t version = schema != nullptr ? schema->since_version : node.graph().opset(node.domain);
  std::vector<const Kernel*> found;
  for (auto [entry, end] = kernels_.equal_range(node.qualified_type()); entry != end; ++entry) {
    const Kernel& kernel = entry->second;
    if (kernel.first <= version &&
        (version <= kernel.last || (schema == nullptr && (!is_standard || kernel.first == 1))))
      found.push_back(&kernel);
  }
  return found;
}

bool KernelTable::has_operator(const Node& node) const { return !kernels_for(node).empty(); }

bool KernelTable::has_kernel(const Node& node, DType from, DType to) const {
  const auto takes = [&](const Kernel& kernel, const Parameter& parameter, const Value* value) {
    if (value == nullptr) return true;
    const DType dtype = value->dtype() == from && parameter.accepts(to) ? to : value->dtype();
    return std::ranges::all_of(kernel.types, [&](const auto& entry) {
      return (entry.first != parameter.type_name && entry.first != parameter.name) || entry.second.holds(dtype);
    });
  };
  return std::ranges::any_of(kernels_for(node), [&](const Kernel* kernel) {
    if (node.schema == nullptr) return true;
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      if (!takes(*kernel, *node.schema->input(slot), node.inputs()[slot])) return false;
    }
    for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
      if (!takes(*kernel, *node.schema->output(slot), node.outputs()[slot])) return false;
    }
    return true;
  });
}

}  // namespace onnxsmith
