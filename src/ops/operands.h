#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/node.h"

// Reads the operands of nodes alike at every opset, whether they are attributes, constants or inferred contents.
// Each gives nothing where the operand is not known, or is invalid.
namespace onnxsmith {

// Nothing unless every dim is a number, and element_count() can count the elements.
std::optional<Ints> static_shape(const Value& value);

// What inference found, or for a small constant, what it holds.
const Contents* contents_of(const Value& value);
// A constant, or contents that are all constant and that settle every bit.
std::optional<Tensor> known_data(const Value& value);
// The elements of an integer value, some of which may be unknown.
std::optional<Shape> dims_in(const Value* value);
std::optional<Ints> ints_in(const Value* value);
// The one number that a constant holds, whatever its rank.
std::optional<double> scalar_in(const Value* value);

// From the attribute if the node has it, else from the input; `otherwise` if it has neither.
std::optional<Shape> listed_dims(const Node& node, std::string_view attribute, size_t slot,
                                 std::optional<Shape> otherwise = std::nullopt);
std::optional<Ints> listed_ints(const Node& node, std::string_view attribute, size_t slot,
                                const std::optional<Ints>& otherwise = std::nullopt);

// From 0 to rank - 1. A list must have no repeats.
std::optional<std::int64_t> normal_axis(std::int64_t axis, std::optional<std::int64_t> rank);
std::optional<Ints> normal_axes(std::optional<Ints> axes, std::optional<std::int64_t> rank);
Ints all_axes(std::int64_t rank);

// The `axis` attribute, of the first input.
std::optional<std::int64_t> axis_of(const Node& node, std::int64_t otherwise);
// The dims that a Shape gives, or that a Size multiplies.
std::optional<Shape> dims_given_by_shape(const Node& node);
// Whether an entry of a Reshape's target, without allowzero, gives the size that it says when `input` is reshaped.
// One that comes out as 0 copies the input's dim instead, so that must then be 0 too.
bool means_itself(const Dim& entry, size_t axis, const Value& input);

// Of a Reshape: whether an entry of its target may be a 0 that stands for itself, and would not without allowzero.
bool needs_allowzero(const Node& node);
// Of a HammingWindow. Opset 29 made them attributes, with other defaults.
inline constexpr float kEarlyHammingAlpha = 25.0F / 46;
inline constexpr float kEarlyHammingBeta = 21.0F / 46;
inline bool has_early_hamming_coefficients(const Node& node) {
  return node.real("alpha", 0) == kEarlyHammingAlpha && node.real("beta", 0) == kEarlyHammingBeta;
}
// Of a Transpose.
std::optional<Ints> permutation_of(const Node& node);
// Of a reduction, sorted. Empty where it reduces nothing.
std::optional<Ints> reduced_axes(const Node& node);
Shape reduced_shape(const Shape& shape, const Ints& axes, bool keeps_dims);
// Of a Pad: the beginnings for every axis, then the ends.
std::optional<Shape> pads_of(const Node& node);
// Of a Split.
std::optional<Shape> split_sizes(const Node& node);

struct ClipBounds {
  double low;
  double high;
};
// Of a Clip or a Relu; infinite where there is none.
std::optional<ClipBounds> clip_bounds(const Node& node);

}  // namespace onnxsmith
