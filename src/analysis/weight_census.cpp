#include "analysis/weight_census.h"

#include <algorithm>
#include <map>

#include "tensor/identity.h"

namespace onnxsmith {
namespace {

constexpr std::uint64_t kSmallestListed = 1024;

struct Listed {
  const Value* value;
  Tensor tensor;
};

// Frameworks, and so published counts, leave these out.
bool is_running_statistic(const Value* value) {
  return value != nullptr && !value->uses().empty() && std::ranges::all_of(value->uses(), [](const Use& use) {
           return use.node->op_type == "BatchNormalization" && use.slot > 2;
         });
}

// Those whose samples agree are hashed in full, the smallest first, for as long as that is quick.
void mark_duplicates(const std::vector<Listed>& listed, std::vector<WeightInfo>& weights) {
  std::map<std::uint64_t, size_t> layouts;
  for (const Listed& each : listed) ++layouts[layout_hash(each.tensor)];
  std::map<std::uint64_t, std::vector<size_t>> alike;
  for (size_t i = 0; i < listed.size(); ++i) {
    if (layouts[layout_hash(listed[i].tensor)] > 1) alike[sample_hash(listed[i].tensor)].push_back(i);
  }
  std::vector<std::vector<size_t>> groups;
  for (auto& [hash, group] : alike) {
    if (group.size() > 1) groups.push_back(std::move(group));
  }
  std::ranges::sort(groups, std::greater());
  std::uint64_t budget = 32 << 20;
  for (const std::vector<size_t>& group : groups) {
    const std::uint64_t bytes = group.size() * weights[group.front()].bytes;
    const bool reads_all = bytes <= budget;
    if (reads_all) budget -= bytes;
    std::map<std::uint64_t, size_t> firsts;
    for (const size_t i : group) {
      const auto [first, is_new] =
          firsts.try_emplace(reads_all ? full_hash(listed[i].tensor) : wide_sample_hash(listed[i].tensor), i);
      if (!is_new) weights[i].duplicate_of = weights[first->second].name;
    }
  }
}

}  // namespace

void count_weights(Model& model, bool may_read, InspectReport& report) {
  std::vector<Listed> listed;
  const auto count = [&](const Value* value, const Tensor& tensor) {
    WeightTotal& total = report.weights_by_type[std::string(name_of(tensor.dtype()))];
    const std::uint64_t parameters = is_running_statistic(value) ? 0 : tensor.count();
    total.parameters += parameters;
    total.bytes += tensor.byte_size();
    report.parameters += parameters;
    report.weight_bytes += tensor.byte_size();
    if (value != nullptr && tensor.byte_size() >= kSmallestListed) listed.push_back({value, tensor});
  };
  for_each_graph(model, [&](const Graph& graph) {
    for (const Value* weight : graph.initializers())
      count(weight, weight->stored ? weight->stored->tensor : weight->sparse->values.tensor);
    for (const Node& node : graph.nodes()) {
      const Attribute* held = node.qualified_type() == "Constant" ? node.attribute("value") : nullptr;
      if (held != nullptr && !held->tensors.empty()) count(node.optional_output(0), held->tensors.front().tensor);
    }
  });
  std::ranges::stable_sort(listed, std::greater(), [](const Listed& each) { return each.tensor.byte_size(); });
  for (const auto& [value, tensor] : listed) {
    report.weights.push_back({value->name(), to_string(Type::of(tensor)), tensor.byte_size(),
                              value->uses().empty() ? "" : value->uses().front().node->qualified_type()});
  }
  if (may_read) mark_duplicates(listed, report.weights);
}

}  // namespace onnxsmith
