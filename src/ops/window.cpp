#include "ops/window.h"

#include <algorithm>

namespace onnxsmith {

std::optional<Window> window_of(const Node& node) {
  Window window;
  const Shape* weight = node.optional_input(1) != nullptr ? node.input(1).shape() : nullptr;
  if (const Ints* kernel = node.integers("kernel_shape")) {
    window.kernel = *kernel;
  } else if (weight != nullptr && weight->size() > 2) {
    window.kernel = to_ints(std::span(*weight).subspan(2)).value_or(Ints());
  }
  const auto listed = [&](std::string_view name, size_t count, std::int64_t otherwise) {
    const Ints* given = node.integers(name);
    return given != nullptr && !given->empty() ? *given : Ints(count, otherwise);
  };
  window.strides = listed("strides", window.rank(), 1);
  window.dilations = listed("dilations", window.rank(), 1);
  window.pads = listed("pads", 2 * window.rank(), 0);
  window.auto_pad = node.text("auto_pad", "NOTSET");
  window.rounds_up = node.integer("ceil_mode", 0) != 0;

  const auto is_valid = [](const Ints& numbers, size_t count, std::int64_t least) {
    return numbers.size() == count &&
           std::ranges::all_of(numbers, [&](std::int64_t number) { return number >= least && number < 1 << 30; });
  };
  const bool pads_twice = window.auto_pad != "NOTSET" && std::ranges::count(window.pads, 0) != std::ssize(window.pads);
  const bool valid = window.rank() > 0 && !pads_twice && is_valid(window.kernel, window.rank(), 1) &&
                     is_valid(window.strides, window.rank(), 1) && is_valid(window.dilations, window.rank(), 1) &&
                     is_valid(window.pads, 2 * window.rank(), 0);
  return valid ? std::optional(window) : std::nullopt;
}

// Inference leaves the size open exactly where they disagree.
bool has_settled_windows(const Node& node) {
  const Shape shape = node.output().type.shape.value_or(Shape(3));
  const auto is_open = [](const Dim& dim) {
    return !dim.is_known() || (dim.symbol() != nullptr && !dim.symbol()->is_input);
  };
  return node.integer("ceil_mode", 0) == 0 ||
         (shape.size() > 2 && std::none_of(shape.begin() + 2, shape.end(), is_open));
}

bool may_average_overhang(const Node& node) {
  if (node.integer("ceil_mode", 0) == 0 || node.integer("count_include_pad", 0) == 0) return false;
  const std::optional<Window> window = window_of(node);
  if (!window || node.input(0).rank() != std::ssize(window->kernel) + 2) return true;
  for (size_t axis = 0; axis < window->rank(); ++axis) {
    const Dim room = (*node.input(0).shape())[axis + 2] + window->pads[axis] + window->pads[axis + window->rank()] -
                     window->extent(axis);
    if (!exact_div(room, window->strides[axis]).is_known()) return true;
  }
  return false;
}

}  // namespace onnxsmith
