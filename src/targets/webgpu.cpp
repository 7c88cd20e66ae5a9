#include "targets/webgpu.h"

#include <fmt/format.h>

#include "base/text.h"
#include "ops/runtime_schema.h"
#include "targets/codes.h"

namespace onnxsmith {
namespace {

constexpr std::uint64_t kLargestBinding = 128 << 20;
// Inputs and outputs together may take 8 storage buffers in one shader.
constexpr size_t kMostBufferOperands = 7;
constexpr std::uint64_t kLargestArrayBuffer = 0x7fe00000;
constexpr std::uint64_t kWebAssemblyMemory = std::uint64_t{1} << 32;

bool has_mask_or_cache(const Node& attention) {
  return attention.optional_input(3) != nullptr || attention.optional_input(4) != nullptr ||
         attention.optional_input(6) != nullptr || attention.optional_output(1) != nullptr ||
         attention.integer("past_present_share_buffer", 0) != 0;
}

// The provider reads such a Conv's input three channels at a time, and its weights four at a time.
bool misreads_channels(const Node& node) {
  const Shape* weights = node.op == Op::Conv ? node.input(1).shape() : nullptr;
  if (weights == nullptr || weights->size() < 3 || weights->size() > 4 || node.integer("group", 1) != 1) return false;
  const auto is_all = [&](std::string_view key, std::int64_t number) {
    const Ints* given = node.integers(key);
    return given == nullptr || std::ranges::count(*given, number) == std::ssize(*given);
  };
  const bool is_matrix_product =
      product(std::span(*weights).subspan(2)) == 1 && is_all("strides", 1) && is_all("pads", 0);
  const std::int64_t inputs = (*weights)[1].constant().value_or(0);
  return !is_matrix_product && inputs > 3 && inputs % 3 == 0 && inputs % 4 != 0 &&
         (*weights)[0].constant().value_or(1) % 4 == 0;
}

// From 32 queries on, another kernel takes over.
bool may_use_flash_kernel(const Node& node) {
  return is_runtime_operator(node) && node.op_type == "MultiHeadAttention" &&
         !(node.input(0).rank() > 1 && provably_less((*node.input(0).shape())[1], 32));
}

// What the provider accepts of the node and then cannot run. Empty if there is nothing.
std::string_view failing_form(const Node& node) {
  if (node.op == Op::BatchNormalization && node.integer("training_mode", 0) != 0) return "training_mode";
  if (node.op == Op::MaxPool && node.optional_output(1) != nullptr) return about::kOutputs;
  if (node.op == Op::Conv && node.input(0).rank() == 5 && node.integer("group", 1) > 1) return "group";
  const bool has_mask_or_order = node.op_type == "MultiHeadAttention" || node.op_type == "MatMulNBits";
  return is_runtime_operator(node) && has_mask_or_order && node.optional_input(4) != nullptr ? about::kInput : "";
}

}  // namespace

void WebGpu::examine_kernel(const Node& node, std::vector<Violation>& violations) const {
  if (is_runtime_operator(node) && node.op_type == "Attention" && has_mask_or_cache(node))
    violations.push_back({code::kRunsOnCpu, Severity::warning, about::kInput,
                          "com.microsoft.Attention has a mask or a cache, so it runs on the CPU"});
  if (const std::string_view subject = failing_form(node); !subject.empty()) {
    violations.push_back(
        {subject == about::kOutputs ? code::kUnsupportedOutput
         : subject == about::kInput ? code::kUnsupportedInput
                                    : code::kUnsupportedAttribute,
         Severity::error, subject,
         fmt::format("{} is placed on the GPU, whose kernel then refuses {}", node.qualified_type(), subject)});
  }
  if (misreads_channels(node))
    violations.push_back({code::kUnsupportedShape, Severity::error, about::kChannels,
                          "Conv gives wrong results where its input channels are a multiple of 3 and not of 4", false});
  if (may_use_flash_kernel(node))
    violations.push_back({code::kUnsupportedShape, Severity::note, about::kLayout,
                          "MultiHeadAttention gives wrong results for 32 queries or more with Mesa's software driver: "
                          "test on your devices",
                          false});
  if ((node.op == Op::Concat || node.op == Op::Split) &&
      std::max(node.inputs().size(), node.outputs().size()) > kMostBufferOperands) {
    violations.push_back({code::kTooManyBuffers, Severity::error, about::kOperandCount,
                          node.op_type + " needs more than the 8 buffers that a shader has by default", false, nullptr,
                          kMostBufferOperands});
  }
}

void WebGpu::examine_model(Model& model, const FileFacts& file, std::vector<Finding>& findings) const {
  GpuProvider::examine_model(model, file, findings);
  const auto add = [&](Severity severity, std::string_view finding, std::string subject, std::string message) {
    findings.push_back({severity, std::string(finding), std::move(subject), std::move(message)});
  };
  const Value* largest = nullptr;
  const Value* half = nullptr;
  for_each_graph(model, [&](const Graph& graph) {
    for_each_value(graph, [&](const Value& value) {
      if (static_bytes(value.type) > (largest != nullptr ? static_bytes(largest->type) : kLargestBinding))
        largest = &value;
      if (half == nullptr && value.dtype() == DType::float16) half = &value;
    });
  });
  if (largest != nullptr) {
    add(Severity::warning, code::kLargeTensor, largest->name(),
        fmt::format("the largest tensor takes {}, and a device need not bind more than 128 MiB",
                    format_bytes(*static_bytes(largest->type))));
  }
  if (half != nullptr)
    add(Severity::note, code::kNeedsShaderF16, half->name(),
        "float16 needs the optional feature shader-f16, and its kernels also sum in 16 bits: test on a device");
  if (file.bytes > kWebAssemblyMemory) {
    add(Severity::warning, code::kLargeFile, "",
        fmt::format("the model takes {}, and WebAssembly has 4 GiB for the weights that stay on the CPU",
                    format_bytes(file.bytes)));
  }
  if (file.largest_file > kLargestArrayBuffer) {
    add(Severity::warning, code::kLargeFile, "",
        fmt::format("a file of {} is more than an ArrayBuffer holds, which fails in proxy-worker mode",
                    format_bytes(file.largest_file)));
  }
}

}  // namespace onnxsmith
