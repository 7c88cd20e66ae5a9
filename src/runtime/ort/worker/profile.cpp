#include "runtime/ort/worker/profile.h"

#include <nlohmann/json.hpp>

#include <map>

namespace onnxsmith {

std::vector<NodeTime> node_times_in(std::string_view profile) {
  std::map<std::pair<std::string, std::string>, std::int64_t> by_node;
  bool is_warm = false;
  // The runtime does not escape the names of nodes, so one odd name must spoil only its own line.
  for (size_t begin = 0; (begin = profile.find('{', begin)) != std::string_view::npos;) {
    const std::string_view line = profile.substr(begin, profile.find('\n', begin) - begin);
    begin += line.size();
    const auto event = nlohmann::json::parse(line.substr(0, line.rfind('}') + 1), nullptr, false);
    if (!event.is_object()) continue;
    const std::string name = event.value("name", "");
    const std::string type = event.value("/args/op_name"_json_pointer, "");
    // The nodes within these are listed too.
    const bool holds_others = type == "If" || type == "Loop" || type == "Scan";
    if (is_warm && name.ends_with("_kernel_time") && !holds_others)
      by_node[{type, name}] += event.value("dur", std::int64_t{0});
    is_warm = is_warm || name == "model_run";
  }
  std::vector<NodeTime> times;
  times.reserve(by_node.size());
  for (const auto& [node, microseconds] : by_node) times.push_back({node.first, microseconds});
  return times;
}

}  // namespace onnxsmith
