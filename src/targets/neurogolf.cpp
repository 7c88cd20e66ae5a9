#include "targets/neurogolf.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "targets/codes.h"

namespace onnxsmith {
namespace {

constexpr std::uint64_t kLargestFile = 1'509'949;
constexpr std::int64_t kNewestIrVersion = 13;

bool is_banned(const Node& node) {
  constexpr std::array<std::string_view, 7> kBanned{"loop",     "scan",   "nonzero", "unique",
                                                    "compress", "script", "function"};
  return std::ranges::count(kBanned, lower_case(node.op_type)) > 0 ||
         node.op_type.find("Sequence") != std::string::npos || !node.subgraphs().empty();
}

// Nothing if one is empty. The scalar forms of a Constant are free.
std::optional<std::uint64_t> count_parameters(const Graph& graph) {
  std::vector<std::uint64_t> counts;
  for (const Value* weight : graph.initializers())
    counts.push_back(weight->stored ? weight->stored->tensor.count() : weight->sparse->values.tensor.count());
  for (const Node& node : graph.nodes()) {
    for (const Attribute& held : node.attributes) {
      if (node.op_type != "Constant") break;
      if (!held.tensors.empty()) counts.push_back(held.tensors.front().tensor.count());
      if (!held.sparse_tensors.empty()) counts.push_back(held.sparse_tensors.front().values.tensor.count());
      if (held.name.ends_with('s')) counts.push_back(held.ints.size() + held.floats.size() + held.strings.size());
    }
  }
  return std::ranges::count(counts, 0) > 0
             ? std::nullopt
             : std::optional(std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}));
}

std::string structural_refusal(Model& model, const FileFacts& file) {
  const Graph& graph = model.graph();
  if (file.bytes > kLargestFile) return "the file is larger than " + counted(kLargestFile, "byte");
  if (!model.functions.empty()) return "it has local functions";
  for (const OpsetImport& import : graph.opsets) {
    if (!import.domain.empty()) return "it imports the domain " + quote(import.domain);
  }
  if (graph.inputs().size() > 1 || graph.visible_output_count() > 1) return "it has more than one input or output";
  const auto is_port = [&](const Value* weight) {
    return weight->is_input() || weight->is_output() || model.ir_version < 4;
  };
  if (std::ranges::any_of(graph.initializers(), is_port)) return "an initializer is also an input or the output";
  static const NeuroGolf target;
  if (graph.opset() > target.newest_loadable_opset() || model.ir_version > kNewestIrVersion) {
    return fmt::format("the grader's runtime loads up to opset {} and IR version {}", target.newest_loadable_opset(),
                       kNewestIrVersion);
  }
  for (const Node& node : graph.nodes()) {
    if (is_banned(node)) return "it has the banned operator " + printable(node.op_type);
    if (node.optional_output(0) != nullptr && node.output().name().find("kernel_time") != std::string::npos)
      return "a value's name holds \"kernel_time\"";
    if (node.op != Op::Other && !target.violations(node).empty()) return target.violations(node).front().message;
  }
  if (graph.inputs().empty() || graph.inputs().front()->name() != "input" ||
      graph.outputs().front()->name() != "output")
    return "the grader feeds \"input\" and fetches \"output\" by name, which --rename can give";
  return {};
}

std::string count_memory(const StrictResult& inferred, std::uint64_t& memory) {
  if (!inferred.repeated_name.empty()) return quote(inferred.repeated_name) + " is declared twice";
  for (const auto& [name, value] : inferred.values) {
    if (value.dtype == DType::undefined || !value.shape)
      return "the tensor " + quote(name) + " has a dim that is not a known number";
    const std::uint64_t count = element_count(*value.shape).value_or(0);
    if (count == 0) return "the tensor " + quote(name) + " has a zero or negative dim";
    // NumPy has no item smaller than a byte, and holds a string by a pointer.
    if (name != "input" && name != "output")
      memory += count * (value.dtype == DType::string ? 8 : std::max<std::uint64_t>(1, byte_width(value.dtype)));
  }
  return {};
}

}  // namespace

std::vector<Violation> NeuroGolf::violations(const Node& node) const {
  if (is_banned(node))
    return {{code::kBannedOperator, Severity::error, about::kOperator,
             printable(node.op_type) + " is banned by the contest"}};
  std::vector<Violation> found = cpu_.violations(node);
  std::erase_if(found, [](const Violation& violation) { return !violation.is_refusal; });
  return found;
}

void NeuroGolf::examine_model(Model& model, const FileFacts& file, std::vector<Finding>& findings) const {
  const NeuroGolfScore verdict = score(model, file).score;
  if (!verdict.accepted)
    findings.push_back(
        {Severity::error, std::string(code::kRefusedByScorer), "", "the scorer refuses the model: " + verdict.reason});
}

Scored NeuroGolf::score(Model& model, const FileFacts& file) const {
  constexpr double kFullScore = 25;
  NeuroGolfScore score{.reason = structural_refusal(model, file), .params = count_parameters(model.graph())};
  StrictResult inferred = file.bytes <= kLargestFile ? infer_strictly(file.read()) : StrictResult();
  std::uint64_t memory = 0;
  if (score.reason.empty())
    score.reason = !inferred.problem.empty() ? inferred.problem : count_memory(inferred, memory);
  if (score.reason.empty() && !score.params) score.reason = "a constant has a zero dim";
  score.accepted = score.reason.empty();
  if (score.accepted) {
    score.memory = memory;
    score.score = std::max(1.0, kFullScore - std::log(std::max(1.0, static_cast<double>(memory + *score.params))));
  }
  return {std::move(score), std::move(inferred.values)};
}

// The contest's inputs are one-hot grids: one channel is set in each cell of a corner, mostly the first.
std::optional<std::vector<double>> NeuroGolf::draw_sample(const Ints& shape,
                                                          const std::function<std::uint64_t()>& random) const {
  if (shape.size() != 4 || element_count(shape) == 0) return std::nullopt;
  std::vector<double> numbers(*element_count(shape));
  const auto below = [&](std::int64_t size) { return static_cast<std::int64_t>(random() % size); };
  const std::int64_t rows = shape[2] - below(shape[2]) / 2;
  const std::int64_t columns = shape[3] - below(shape[3]) / 2;
  for (std::int64_t cell = 0; cell < rows * columns; ++cell) {
    const std::int64_t channel = below(4) == 0 ? below(shape[1]) : 0;
    numbers[(channel * shape[2] + cell / columns) * shape[3] + cell % columns] = 1;
  }
  return numbers;
}

}  // namespace onnxsmith
