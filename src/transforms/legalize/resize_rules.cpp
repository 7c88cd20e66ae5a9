#include "transforms/legalize/resize_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "ops/operands.h"
#include "ops/resize.h"
#include "ops/schema.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "transforms/legalize/legal_rules.h"
#include "transforms/simplify/rules/layout_region.h"

namespace onnxsmith {
namespace {

constexpr const char* kCoordinateMode = "coordinate_transformation_mode";
constexpr RuleInfo kReplaceTfHalfPixel = legalizing(
    "replace-tf-half-pixel",
    "tf_half_pixel_for_nn becomes half_pixel, or Gathers where float32 would pick another pixel", Fidelity::rounding);

bool is_whole(double number) { return number == std::trunc(number); }

// The node on another input, with an entry for every axis of that in the order of `perm`.
const Value* emit_for_all_axes(Rewriter& rw, const Node& node, const Value& x, const Resizing& resizing,
                               const Ints& perm) {
  if (resizing.coordinates == "tf_crop_and_resize" || !resizing.all_scales([](double) { return true; })) return nullptr;
  const std::vector<double> scales = permuted(resizing.scales, perm);
  std::vector<Attribute> attributes = node.attributes;
  std::erase_if(attributes,
                [](const Attribute& each) { return each.name == "axes" || each.name == "keep_aspect_ratio_policy"; });
  const Value* empty =
      node.schema->input(1)->is_optional ? nullptr : &rw.constant(Tensor(DType::float32, {0}, std::string()), "empty");
  if (!resizing.by_sizes || resizing.all_scales(is_whole)) {
    const Value& factors = rw.constant(Tensor::from_doubles(DType::float32, {std::ssize(scales)}, scales), "scales");
    return &rw.emit(Op::Resize,
                    node.schema->since_version < 11 ? Operands{&x, &factors} : Operands{&x, empty, &factors},
                    std::move(attributes));
  }
  // Under an aspect-ratio policy the sizes are rounded, and then sample at another scale than they give.
  const std::optional<Ints> lengths = to_ints(permuted(*node.input(0).shape(), perm));
  Ints sizes;
  for (size_t axis = 0; lengths && axis < scales.size(); ++axis) {
    const double size = scales[axis] * static_cast<double>((*lengths)[axis]);
    if (std::abs(size - std::round(size)) > 1e-9) return nullptr;
    sizes.push_back(std::llround(size));
  }
  return lengths ? &rw.emit(Op::Resize, {&x, empty, empty, &rw.list(sizes, "sizes")}, std::move(attributes)) : nullptr;
}

// Null unless the size of every resized axis is known.
const Value* emit_as_gathers(Rewriter& rw, const Node& node, const Resizing& resizing) {
  const Value* result = &node.input(0);
  for (size_t axis = 0; axis < resizing.scales.size(); ++axis) {
    if (resizing.scales[axis] == 1) continue;
    const std::optional<Ints> picks =
        picked_elements(resizing, axis, (*node.input(0).shape())[axis], (*node.output().shape())[axis]);
    if (!picks) return nullptr;
    result = &rw.emit(Op::Gather, {result, &rw.list(*picks, "pixels")}, {{"axis", static_cast<std::int64_t>(axis)}});
  }
  return result;
}

// With x = (o + 0.5) / s: floor(x) rounds x - 0.5 half up, and x rounded half down is ceil(x - 0.5).
Outcome replace_tf_half_pixel(const Node& node, Rewriter& rw) {
  if (node.text(kCoordinateMode, "") != "tf_half_pixel_for_nn") return Outcome::no_match;
  const Resizing resizing = resizing_of(node);
  if (!resizing.is_nearest() || !resizing.rounding.ends_with("floor"))
    return rw.decline("no other mode gives the same pixels");

  bool is_proved = !resizing.scales.empty() && node.output().shape() != nullptr;
  bool is_refuted = false;
  for (size_t axis = 0; node.output().shape() != nullptr && axis < resizing.scales.size(); ++axis) {
    const Dim& length = (*node.input(0).shape())[axis];
    const Dim& resized = (*node.output().shape())[axis];
    if (has_equal_half_pixel_form(resizing, axis, length, resized)) continue;
    is_proved = false;
    is_refuted = is_refuted || picked_elements(resizing, axis, length, resized);
  }
  // Where the shape stays, the runtime returns the input whatever the mode, and Gathers would not.
  if (is_refuted && !provably_same_shape(node.input(0), node.output())) {
    // With round_prefer_floor, the runtime's versions disagree on these pixels among themselves.
    const Value* gathered = resizing.rounding == "floor" ? emit_as_gathers(rw, node, resizing) : nullptr;
    if (gathered == nullptr) return rw.decline("at these sizes float32 would pick another pixel");
    rw.note_proved_exact();
    return rw.replace(node, *gathered);
  }
  if (is_proved) {
    rw.note_proved_exact();
  } else {
    rw.warn(
        fmt::format("the {} became half_pixel, which picks a neighbouring pixel at a few sizes, such as 1280 to 384. "
                    "Fix the sizes with --input-shape to rule that out",
                    node.describe()));
  }
  const std::string rounding = resizing.rounding == "floor" ? "round_prefer_ceil" : "ceil";
  return rw.replace(node, rw.emit_like(node, operands_of(node),
                                       {{kCoordinateMode, std::string("half_pixel")}, {"nearest_mode", rounding}}));
}

// The two differ by an offset that is 0 where length * scale is whole.
Outcome replace_symmetric_half_pixel(const Node& node, Rewriter& rw) {
  if (node.text(kCoordinateMode, "") != "half_pixel_symmetric" || !rw.violates(node, kCoordinateMode))
    return Outcome::no_match;
  const Resizing resizing = resizing_of(node);
  const bool has_whole_sizes = resizing.by_sizes && node.text("keep_aspect_ratio_policy", "stretch") == "stretch";
  bool is_same = has_whole_sizes || !resizing.scales.empty();
  for (size_t axis = 0; !has_whole_sizes && axis < resizing.scales.size(); ++axis) {
    is_same = is_same && is_whole(resizing.scales[axis] *
                                  static_cast<double>((*node.input(0).shape())[axis].constant().value_or(1)));
  }
  if (!is_same) return rw.decline("a scaled length may not be whole");
  // The runtime works the two out in different precisions.
  if (resizing.is_nearest() &&
      !resizing.all_scales([](double scale) { return is_whole(scale) || is_whole(std::log2(scale)); }))
    return rw.decline("a tie could fall on the other pixel");
  return rw.replace(node, rw.emit_like(node, operands_of(node), {{kCoordinateMode, std::string("half_pixel")}}));
}

// The filter only widens along an axis that shrinks.
Outcome clear_antialias(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, "antialias")) return Outcome::no_match;
  if (!resizing_of(node).all_scales([](double scale) { return scale >= 1; })) return rw.decline("an axis may shrink");
  return rw.replace(node, rw.emit_like(node, operands_of(node), {}, "antialias"));
}

Outcome spell_out_resize(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, "axes") && !rw.violates(node, "keep_aspect_ratio_policy")) return Outcome::no_match;
  const Resizing resizing = resizing_of(node);
  const Value* result = emit_for_all_axes(rw, node, node.input(0), resizing, all_axes(std::ssize(resizing.scales)));
  return result != nullptr ? rw.replace(node, *result) : rw.decline("no constant scales or sizes say the same");
}

Outcome transpose_around_resize(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, about::kLayout)) return Outcome::no_match;
  const Resizing resizing = resizing_of(node);
  Ints perm = all_axes(std::ssize(resizing.scales));
  std::ranges::stable_partition(perm, [&](std::int64_t axis) { return resizing.scales[axis] == 1; });
  const Value* result =
      std::ranges::is_sorted(perm)
          ? nullptr
          : emit_for_all_axes(rw, node, rw.emit(Op::Transpose, {&node.input(0)}, {{"perm", perm}}), resizing, perm);
  if (result == nullptr || rw.violates(*result->producer(), about::kLayout))
    return rw.decline("no order of the axes helps");
  return rw.replace(node, rw.emit(Op::Transpose, {result}, {{"perm", inverse_of(perm)}}));
}

// A Resize has no layout: an axis that is not scaled, and whose size is known, can serve as the channels.
std::optional<size_t> channel_axis(const Node& node, const Resizing& resizing) {
  for (const size_t axis : {size_t{1}, resizing.scales.size() - 1}) {
    if (resizing.scales[0] == 1 && resizing.scales[axis] == 1 && (*node.input(0).shape())[axis].constant() > 0)
      return axis;
  }
  return std::nullopt;
}

Outcome resize_to_conv_transpose(const Node& node, Rewriter& rw) {
  if (const std::string_view obstacle = obstacle_to_conv_transpose(node); !obstacle.empty())
    return rw.decline(obstacle);
  const Value& x = node.input(0);
  const Resizing resizing = resizing_of(node);
  const size_t axis = *channel_axis(node, resizing);
  const std::int64_t channels = *(*x.shape())[axis].constant();
  Ints perm = all_axes(*x.rank());
  std::rotate(perm.begin() + 1, perm.begin() + static_cast<std::ptrdiff_t>(axis),
              perm.begin() + static_cast<std::ptrdiff_t>(axis) + 1);

  Ints strides;
  for (const std::int64_t spatial : std::span(perm).subspan(2))
    strides.push_back(std::llround(resizing.scales[spatial]));
  Ints shape{channels, 1};
  shape.insert(shape.end(), strides.begin(), strides.end());
  const Value& ones = rw.constant(Tensor::from_ints(x.dtype(), shape, Ints(*element_count(shape), 1)), "ones");
  const Value& result = rw.emit(Op::ConvTranspose, {axis == 1 ? &x : &emit_transposed(rw, x, perm), &ones},
                                {{"group", channels}, {"kernel_shape", strides}, {"strides", strides}});
  return rw.replace(node, axis == 1 ? result : rw.emit(Op::Transpose, {&result}, {{"perm", inverse_of(perm)}}));
}

}  // namespace

std::string_view obstacle_to_conv_transpose(const Node& node) {
  constexpr double kLargestKernel = 1 << 22;
  const Value& x = node.input(0);
  const Resizing resizing = resizing_of(node);
  if (!resizing.is_nearest()) return "it interpolates";
  if (!resizing.all_scales([](double) { return true; })) return "its scales are not known";
  if (!resizing.all_scales([](double scale) { return scale >= 1 && is_whole(scale); }))
    return "a scale is not a whole number";
  double weights = 1;
  for (size_t axis = 0; axis < resizing.scales.size(); ++axis) {
    if (!replicates(resizing, axis, (*x.shape())[axis])) return "its rounding shifts the pixels";
    weights *= resizing.scales[axis];
  }
  if (!opset_has(node.graph().opset(), Op::ConvTranspose, x.dtype())) return "ConvTranspose does not take its type";
  const std::optional<size_t> axis = x.rank() >= 3 && x.rank() <= 5 ? channel_axis(node, resizing) : std::nullopt;
  if (!axis || weights * static_cast<double>(*(*x.shape())[*axis].constant()) > kLargestKernel)
    return "it has no unscaled batch axis and channel axis of known size";
  return {};
}

void explain_kept_resizes(Context& context) {
  if (!context.journal.is_enabled(kResizeToConvTranspose)) return;
  std::map<std::string_view, std::vector<const Node*>> kept;
  for_each_node(context.model, [&](const Node& node) {
    if (node.op == Op::Resize || node.op == Op::Upsample) kept[obstacle_to_conv_transpose(node)].push_back(&node);
  });
  kept.erase("");
  for (const auto& [reason, nodes] : kept) {
    context.journal.warn(
        fmt::format("the {}{} did not become a ConvTranspose: {}", nodes.front()->describe(),
                    nodes.size() > 1 ? fmt::format(", like {} more,", with_commas(nodes.size() - 1)) : "", reason));
  }
}

const Rule& retire_tf_half_pixel() {
  static const Rule rule = [] {
    Rule always{kReplaceTfHalfPixel, {Op::Resize}, replace_tf_half_pixel};
    always.info.can_be_withdrawn = false;
    always.info.required = true;
    return always;
  }();
  return rule;
}

std::vector<Rule> resize_rules() {
  return {
      {kResizeToConvTranspose, {Op::Resize, Op::Upsample}, resize_to_conv_transpose},
      {kReplaceTfHalfPixel,
       {Op::Resize},
       [](const Node& node, Rewriter& rw) {
         return rw.violates(node, kCoordinateMode) ? replace_tf_half_pixel(node, rw) : Outcome::no_match;
       }},
      {legalizing("replace-symmetric-half-pixel",
                  "half_pixel_symmetric becomes half_pixel where every scaled length is whole", Fidelity::rounding),
       {Op::Resize},
       replace_symmetric_half_pixel},
      {legalizing("clear-antialias", "a Resize that shrinks no axis loses its antialias", Fidelity::rounding),
       {Op::Resize},
       clear_antialias},
      {legalizing("spell-out-resize",
                  "the axes and aspect-ratio policy of a Resize become scales or sizes for every axis"),
       {Op::Resize},
       spell_out_resize},
      {legalizing("transpose-around-resize", "the axes that a Resize interpolates move to the end"),
       {Op::Resize},
       transpose_around_resize},
  };
}

}  // namespace onnxsmith
