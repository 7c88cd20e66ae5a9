#include "targets/tensorrt.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>

#include "base/text.h"
#include "infer/exact_types.h"
#include "ops/runtime_schema.h"
#include "targets/codes.h"
#include "targets/operand_facts.h"
#include "transforms/legalize/resize_rules.h"

namespace onnxsmith {
namespace {

constexpr std::array<std::string_view, 4> kReleaseNames{"8.2", "8.6", "10", "11"};
constexpr std::array<std::int64_t, 4> kNewestOpsets{13, 17, 20, 24};

// It comes in through a Cast straight after an input, and leaves through one straight before an output.
bool takes_uint8(const Node& node, Release release) {
  if (release == Release::v8_2) return false;
  if (node.op == Op::DequantizeLinear) return release == Release::v11 && node.input(0).stored;
  return (node.op == Op::Cast || node.op == Op::Identity) &&
         (node.output().dtype() != DType::uint8 || node.output().is_output());
}

// The parser goes by an operator's name alone, so it takes these for its own or for the standard's. Other namesakes,
// such as the runtime's Attention, have other operands.
bool is_imported_by_name(const Node& node, Release release) {
  if (node.op_type == "TRT_FP8QuantizeLinear" || node.op_type == "TRT_FP8DequantizeLinear")
    return release >= Release::v10;
  return is_runtime_operator(node) && (node.op_type == "QuantizeLinear" || node.op_type == "DequantizeLinear");
}

bool has_type(const Value* value, DType dtype) { return value != nullptr && value->dtype() == dtype; }

// The bounds of a Slice only mean "to the end" out there.
bool is_clamped(const Value& constant, Release release) {
  const bool narrows =
      constant.dtype() == DType::float64 || (constant.dtype() == DType::int64 && release < Release::v10);
  if (constant.constant() == nullptr || !narrows ||
      std::ranges::all_of(constant.uses(), [](const Use& use) { return use.node->op == Op::Slice && use.slot > 0; }))
    return false;
  constexpr std::uint64_t kLargestRead = 1 << 16;
  const double high = constant.dtype() == DType::int64 ? double{INT32_MAX} : double{FLT_MAX};
  const double low = constant.dtype() == DType::int64 ? double{INT32_MIN} : -high;
  return constant.constant()->count() <= kLargestRead &&
         std::ranges::any_of(constant.constant()->doubles(),
                             [&](double number) { return std::isfinite(number) && (number < low || number > high); });
}

}  // namespace

TensorRt::TensorRt(Release release) : release_(release) {
  const Table table("tensorrt");
  source_ = table.source;
  for (const auto& row : table.rows) {
    const auto first = static_cast<Release>(std::ranges::find(kReleaseNames, row[1]) - kReleaseNames.begin());
    if (first <= release) operators_.emplace(row[0], row[release < Release::v10 ? 3 : 2]);
  }
}

bool TensorRt::knows_type(DType dtype) const {
  static const TypeSet always("float,float16,double,int32,int64,bool,int8,uint8");
  static const TypeSet later("bfloat16,float8e4m3fn,int4,float4e2m1");
  return always.holds(dtype) || (release_ >= Release::v10 && later.holds(dtype));
}

bool TensorRt::takes(const Node& node, DType data) const {
  const auto found = operators_.find(node.op_type);
  // The parser narrows these.
  if (data == DType::float64) data = DType::float32;
  if (data == DType::int64 && release_ < Release::v10) data = DType::int32;
  if (node.op == Op::Range && is_half(data)) return false;
  return found != operators_.end() && found->second.holds(data);
}

bool TensorRt::has_kernel(const Node& node, DType from, DType to) const {
  if (!node.domain.empty() || !operators_.contains(node.op_type) || !knows_type(to)) return false;
  return (data_type_of(node) != from && node.op != Op::ConstantOfShape) || takes(node, to);
}

void TensorRt::examine_types(const Node& node, std::vector<Violation>& violations) const {
  const auto refuse = [&](std::string message) {
    violations.push_back({code::kUnsupportedType, Severity::error, about::kType, std::move(message)});
  };
  for (const DType dtype : dtypes_of(node)) {
    if (!knows_type(dtype))
      return refuse(fmt::format("{} works in {}, which TensorRT lacks", node.op_type, name_of(dtype)));
    if (dtype == DType::uint8 && !takes_uint8(node, release_)) {
      return refuse(node.op_type + (release_ == Release::v8_2
                                        ? " works in uint8, which TensorRT 8.2 lacks"
                                        : " works in uint8, which is only for the model's inputs and outputs"));
    }
  }
  const bool has_own_data = node.op != Op::Other && node.op != Op::ConstantOfShape && node.subgraphs().empty();
  const DType data = has_own_data ? data_type_of(node) : DType::undefined;
  if (takes(node, data) || has_type(node.optional_input(0), DType::uint8)) return;
  if (node.op == Op::Range || (node.op == Op::Resize && (data == DType::boolean || release_ == Release::v8_2)))
    return refuse(fmt::format("{} cannot work in {}", node.op_type, name_of(data)));
  violations.push_back({code::kUndocumentedType, Severity::warning, about::kType,
                        fmt::format("{} is not documented to work in {}", node.op_type, name_of(data)), false});
}

std::vector<Violation> TensorRt::violations(const Node& node) const {
  if (node.function != nullptr) return {};
  if (is_imported_by_name(node, release_) && node.schema == nullptr) return {};
  if (!is_imported_by_name(node, release_) && (!node.domain.empty() || !operators_.contains(node.op_type))) {
    return {{code::kUnsupportedOperator, Severity::error, about::kOperator,
             printable(node.qualified_type()) + " has no importer, so it needs a plugin"}};
  }
  std::vector<Violation> found;
  if (node.op != Op::Constant) examine_types(node, found);
  examine_ranks(node, found);
  examine_tensorrt_operator(node, release_, found);
  return found;
}

std::int64_t TensorRt::newest_loadable_opset() const { return kNewestOpsets[static_cast<size_t>(release_)]; }

void TensorRt::examine_model(Model& model, const FileFacts& file, std::vector<Finding>& findings) const {
  const auto add = [&](Severity severity, std::string_view finding, std::string subject, std::string message,
                       std::string fix = {}) {
    findings.push_back({severity, std::string(finding), std::move(subject), std::move(message), std::move(fix)});
  };
  if (const std::int64_t newest = newest_loadable_opset(); model.graph().opset() > newest) {
    add(Severity::warning, code::kUnsupportedVersion, "",
        fmt::format("opset {} is newer than the {} that this release documents", model.graph().opset(), newest),
        fmt::format("optimize --opset {}", newest));
  }
  for (const Node* node : file.twin_branches)
    add(Severity::error, code::kBranchMismatch, node->name, "the branches of an If give an output the same name");
  for_each_graph(model, [&](const Graph& graph) {
    for_each_value(graph, [&](const Value& value) {
      if (is_clamped(value, release_))
        add(Severity::warning, code::kClampedValue, value.name(),
            fmt::format("a constant of type {} is narrowed to 32 bits, which clamps it", name_of(value.dtype())));
    });
    for (const Node& node : graph.nodes()) {
      if (node.function != nullptr && release_ < Release::v10)
        add(Severity::error, code::kLocalFunction, node.name, "TensorRT 8 has no local functions");
      if ((node.op == Op::Resize || node.op == Op::Upsample) && obstacle_to_conv_transpose(node).empty()) {
        add(Severity::note, code::kReplicatingResize, node.name,
            node.op_type +
                " only repeats pixels, so a ConvTranspose can replace it if your build splits the graph there",
            "optimize --enable resize-to-convtranspose");
      }
    }
  });
}

}  // namespace onnxsmith
