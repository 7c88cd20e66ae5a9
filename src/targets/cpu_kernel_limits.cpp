#include "targets/cpu_kernel_limits.h"

#include <fmt/format.h>

#include <algorithm>

#include "ops/window.h"
#include "targets/codes.h"

namespace onnxsmith {
namespace {

bool pads_past_kernel(const Node& node) {
  const std::optional<Window> window = window_of(node);
  for (size_t i = 0; window && i < window->pads.size(); ++i) {
    if (window->pads[i] >= window->kernel[i % window->rank()]) return true;
  }
  return false;
}

bool dilates_to_same_size(const Node& node) {
  const std::optional<Window> window = window_of(node);
  return window && window->pads_to_same() && window->dilations != Ints(window->rank(), 1);
}

}  // namespace

std::optional<Violation> cpu_kernel_limit(const Node& node) {
  const auto refuse_if = [&](bool is_refused, std::string_view attribute, std::string_view demand) {
    return is_refused ? std::optional(Violation{code::kUnsupportedAttribute, Severity::error, attribute,
                                                fmt::format("{} {} on the CPU", node.op_type, demand)})
                      : std::nullopt;
  };
  switch (node.op) {
    case Op::GRU:
    case Op::LSTM:
    case Op::RNN:
      if (node.attribute("hidden_size") == nullptr) return refuse_if(true, "hidden_size", "needs a hidden_size");
      return refuse_if(node.integer("layout", 0) != 0, "layout", "cannot take layout = 1");
    case Op::LRN: return refuse_if(node.integer("size", 1) % 2 == 0, "size", "needs an odd size");
    case Op::LpNormalization:
      return refuse_if(node.integer("p", 2) != 1 && node.integer("p", 2) != 2, "p", "needs a p of 1 or 2");
    case Op::AveragePool:
    case Op::MaxPool: return refuse_if(pads_past_kernel(node), "pads", "needs pads below the size of its kernel");
    case Op::Conv: return refuse_if(dilates_to_same_size(node), "auto_pad", "cannot take auto_pad with dilations");
    default: return std::nullopt;
  }
}

}  // namespace onnxsmith
