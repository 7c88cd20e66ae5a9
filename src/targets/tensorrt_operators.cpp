// What TensorRT's parser demands of single operators.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "infer/value_range.h"
#include "ops/einsum.h"
#include "ops/operands.h"
#include "ops/resize.h"
#include "ops/runtime_schema.h"
#include "ops/schema.h"
#include "ops/traits.h"
#include "ops/window.h"
#include "targets/codes.h"
#include "targets/tensorrt.h"

namespace onnxsmith {
namespace {

class Examination {
 public:
  Examination(const Node& node, Release release, std::vector<Violation>& violations)
      : node_(node), release_(release), violations_(violations) {}

  void run() {
    if (std::ranges::any_of(node_.inputs(), [](const Value* input) { return input != nullptr && input->sparse; }))
      refuse(code::kUnsupportedInput, "sparse_value", "reads a sparse initializer, which the parser never loads");
    if (is_runtime_operator(node_) && node_.op_type.ends_with("uantizeLinear")) return quantization();
    if (node_.op == Op::Other) return;
    constant_inputs();
    attributes();
    switch (node_.op) {
      case Op::Resize:
      case Op::Upsample: return resize();
      case Op::Conv:
      case Op::ConvTranspose: return convolution();
      case Op::MaxPool:
      case Op::AveragePool:
      case Op::LpPool: return pool();
      case Op::LayerNormalization: return layer_normalization();
      case Op::BatchNormalization: return one_output();
      case Op::TopK: return top_k();
      case Op::Pad: return pad();
      case Op::ScatterND:
      case Op::ScatterElements: return scatter();
      case Op::Einsum: return einsum();
      case Op::Pow: return power();
      case Op::QuantizeLinear:
      case Op::DequantizeLinear: return quantization();
      case Op::If: return branches();
      case Op::Loop: return loop();
      case Op::Attention: return attention();
      default: return shapes();
    }
  }

 private:
  bool is_before(Release release) const { return release_ < release; }

  void refuse(std::string_view finding, std::string_view subject, std::string_view what) {
    violations_.push_back({finding, Severity::error, subject, fmt::format("{} {}", node_.op_type, what)});
  }

  // The node is accepted, and may give other results.
  void caution(std::string_view finding, Severity severity, std::string_view subject, std::string_view what) {
    violations_.push_back({finding, severity, subject, fmt::format("{} {}", node_.op_type, what), false});
  }

  void refuse_attribute(std::string_view name) {
    const Attribute& attribute = *node_.attribute(name);
    const std::string value = attribute.kind == AttributeKind::string    ? quote(attribute.strings.front())
                              : attribute.kind == AttributeKind::integer ? std::to_string(attribute.ints.front())
                                                                         : "";
    refuse(code::kUnsupportedAttribute, name,
           fmt::format("cannot take {}{}{}", name, value.empty() ? "" : " = ", value));
  }

  // Releases from before the attribute existed never read it.
  void refuse_or_ignore(std::string_view name) {
    if (!is_before(Release::v10)) return refuse_attribute(name);
    caution(code::kIgnoredAttribute, Severity::error, name, fmt::format("would silently ignore {}", name));
  }

  // The parser takes an initializer for a constant even if it is also an input.
  void require_constant(size_t slot) {
    const Value* input = node_.optional_input(slot);
    if (input == nullptr || input->stored) return;
    refuse(code::kNonConstantInput, about::kInput, fmt::format("needs a constant {}", node_.schema->input(slot)->name));
    violations_.back().wanted_constant = input;
  }

  void constant_inputs() {
    struct Requirement {
      Op op;
      std::vector<size_t> slots;
      Release last;
    };
    static const std::vector<Requirement> requirements{{Op::Squeeze, {1}, Release::v11},
                                                       {Op::Unsqueeze, {1}, Release::v11},
                                                       {Op::Dropout, {2}, Release::v11},
                                                       {Op::CumSum, {1}, Release::v11},
                                                       {Op::OneHot, {1}, Release::v11},
                                                       {Op::STFT, {1, 2}, Release::v11},
                                                       {Op::Slice, {3}, Release::v10},
                                                       {Op::Pad, {3}, Release::v10},
                                                       {Op::Conv, {2}, Release::v10},
                                                       {Op::TopK, {1}, Release::v8_2},
                                                       {Op::InstanceNormalization, {1, 2}, Release::v8_2},
                                                       {Op::ConvTranspose, {2}, Release::v8_2},
                                                       {Op::NonMaxSuppression, {2, 3, 4}, Release::v8_2}};
    if (is_reduction(node_.op)) require_constant(1);
    for (const auto& [op, slots, last] : requirements) {
      for (size_t i = 0; op == node_.op && release_ <= last && i < slots.size(); ++i) require_constant(slots[i]);
    }
  }

  void attributes() {
    struct Demand {
      Op op;
      std::string_view attribute;
      std::int64_t low;
      std::int64_t high;
    };
    constexpr std::array kDemands{
        Demand{Op::TopK, "sorted", 1, 1},       Demand{Op::BatchNormalization, "training_mode", 0, 0},
        Demand{Op::LSTM, "input_forget", 0, 0}, Demand{Op::LSTM, "layout", 0, 0},
        Demand{Op::LpPool, "p", 1, 2},          Demand{Op::LpNormalization, "p", 1, 2}};
    for (const Demand& demand : kDemands) {
      const std::int64_t value = demand.op == node_.op ? node_.integer(demand.attribute, demand.low) : demand.low;
      if (value < demand.low || value > demand.high) refuse_attribute(demand.attribute);
    }
    for (const std::string_view name : {"sparse_value", "value_string", "value_strings"}) {
      if (node_.op == Op::Constant && node_.attribute(name) != nullptr) refuse_attribute(name);
    }
    const Attribute* activations =
        node_.text("direction", "") == "bidirectional" ? node_.attribute("activations") : nullptr;
    if (activations != nullptr) {
      const std::span names(activations->strings);
      if (!std::ranges::equal(names.first(names.size() / 2), names.subspan(names.size() / 2)))
        refuse(code::kUnsupportedAttribute, "activations", "needs the same activations in both directions");
    }
    misread_attributes();
    if (node_.op_type.starts_with("Random") && node_.attribute("seed") != nullptr)
      caution(code::kIgnoredAttribute, Severity::warning, "seed", "ignores its seed");
    if (node_.op == Op::Dropout && scalar_in(node_.optional_input(2)).value_or(0) != 0)
      refuse(code::kUnsupportedInput, about::kInput, "cannot run in training mode");
    if (node_.op == Op::ReduceLogSumExp)
      caution(code::kMayOverflow, Severity::warning, about::kOperator,
              "is built without a shift by the maximum, so it can overflow");
    if (node_.op == Op::Clip && release_ == Release::v8_2 && is_half(node_.input(0).dtype()) && !clip_bounds(node_))
      refuse(code::kNonConstantInput, about::kInput, "needs constant bounds in this type");
  }

  void misread_attributes() {
    const auto misreads = [&](std::string_view name, std::string_view what) {
      caution(code::kIgnoredAttribute, Severity::error, name, fmt::format("would silently {}", what));
    };
    // Only the names from before opset 20 are known, and the default is linear.
    const std::string_view mode = node_.op == Op::GridSample ? node_.text("mode", "") : "";
    if (mode == "linear" || mode == "cubic") misreads("mode", fmt::format("take mode = {} for nearest", quote(mode)));
    if ((node_.op == Op::GRU || node_.op == Op::RNN) && node_.integer("layout", 0) != 0)
      misreads("layout", "ignore layout");
    if (node_.op == Op::TopK && release_ == Release::v8_2 && node_.integer("largest", 1) == 0)
      misreads("largest", "ignore largest");
    if (node_.op != Op::Shape || !is_before(Release::v10) || node_.attributes.empty()) return;
    const std::optional<Shape> dims = dims_given_by_shape(node_);
    if (!dims || std::ssize(*dims) != node_.input(0).rank())
      misreads("start", "ignore start and end, and give all dims");
  }

  void one_output() {
    if (std::ranges::count(node_.outputs(), nullptr) + 1 < std::ssize(node_.outputs()))
      refuse(code::kUnsupportedOutput, about::kOutputs, "can only give its first output");
  }

  void shapes() {
    const Shape* shape = node_.optional_input(0) != nullptr ? node_.input(0).shape() : nullptr;
    if (shape == nullptr) return;
    if ((node_.op == Op::GridSample || node_.op == Op::TensorScatter) && shape->size() != 4)
      refuse(code::kUnsupportedShape, about::kLayout, "needs an input of rank 4");
    if (node_.op == Op::Squeeze && node_.optional_input(1) == nullptr && node_.attribute("axes") == nullptr &&
        !to_ints(*shape))
      refuse(code::kUnsupportedShape, about::kLayout, "needs axes, or a static shape");
    if (node_.op == Op::Gemm && shape->size() != 2) refuse(code::kUnsupportedShape, about::kOperator, "needs matrices");
    if (node_.op == Op::EyeLike && !to_ints(*shape))
      refuse(code::kUnsupportedShape, about::kLayout, "needs a static shape");
    if (const auto axis = axis_of(node_, -1); node_.op == Op::Hardmax && axis && !(*shape)[*axis].constant())
      refuse(code::kUnsupportedShape, about::kLayout, "needs a static size on its axis");
  }

  void resize() {
    constexpr std::string_view kCoordinates = "coordinate_transformation_mode";
    const Resizing resizing = resizing_of(node_);
    const bool is_tf_rejected = resizing.coordinates == "tf_half_pixel_for_nn" &&
                                (resizing.rounding != "round_prefer_floor" || resizing.by_sizes);
    if (is_tf_rejected || resizing.coordinates == "half_pixel_symmetric" ||
        resizing.coordinates == "tf_crop_and_resize")
      refuse_attribute(kCoordinates);
    if (node_.integer("antialias", 0) != 0) refuse_or_ignore("antialias");
    if (node_.text("keep_aspect_ratio_policy", "stretch") != "stretch") refuse_or_ignore("keep_aspect_ratio_policy");
    const size_t scales = scales_slot(node_);
    const bool has_dynamic_scales =
        !resizing.by_sizes && node_.optional_input(scales) != nullptr && !node_.input(scales).stored;
    if (node_.attribute("axes") != nullptr && (is_before(Release::v10) || has_dynamic_scales)) refuse_or_ignore("axes");
    if (release_ == Release::v8_2 && has_dynamic_scales) require_constant(scales);
    if (release_ == Release::v8_2 && resizing.mode == "cubic") refuse_attribute("mode");

    const size_t movable = resizing.mode == "cubic" ? 2 : resizing.mode == "linear" ? 3 : resizing.scales.size();
    const auto fixed =
        std::span(resizing.scales).first(resizing.scales.size() - std::min(movable, resizing.scales.size()));
    if (std::ranges::any_of(fixed, [](double scale) { return std::isfinite(scale) && scale != 1; }))
      refuse(code::kUnsupportedShape, about::kLayout,
             fmt::format("can scale only its last {} axes in this mode", movable));
  }

  void convolution() {
    if (release_ == Release::v8_2 && node_.input(1).producer_if(Op::DequantizeLinear) == nullptr) require_constant(1);
    const std::optional<Window> window = window_of(node_);
    if (window && window->rank() > 3) refuse(code::kUnsupportedShape, about::kLayout, "takes at most 3 spatial axes");
    const Ints* wanted = node_.integers("output_shape");
    if (!window || wanted == nullptr || wanted->size() != window->rank() ||
        node_.input(0).rank() != std::ssize(*wanted) + 2)
      return;
    const Ints* extra = node_.integers("output_padding");
    for (size_t axis = 0; axis < wanted->size(); ++axis) {
      const Dim full = ((*node_.input(0).shape())[axis + 2] - 1) * window->strides[axis] + window->extent(axis) +
                       (extra != nullptr && axis < extra->size() ? (*extra)[axis] : 0);
      if (provably_less(full + 1, (*wanted)[axis]))
        return refuse(code::kUnsupportedAttribute, "output_shape",
                      "cannot take an output_shape that needs negative padding");
    }
  }

  void pool() {
    one_output();
    const std::optional<Window> window = window_of(node_);
    if (window && std::ranges::any_of(window->dilations, [](std::int64_t dilation) { return dilation != 1; }))
      refuse_attribute("dilations");
  }

  void layer_normalization() {
    one_output();
    if (node_.integer("stash_type", 1) == 1) return;
    caution(code::kStashType, Severity::warning, "stash_type",
            is_before(Release::v11) ? "has a stash_type other than 1, and would compute in that type"
                                    : "has a stash_type other than 1, which is not applied");
  }

  void top_k() {
    constexpr std::int64_t kLimit = 3840;
    const Ints k = ints_in(node_.optional_input(1)).value_or(Ints{node_.integer("k", 0)});
    if (!k.empty() && k.front() >= kLimit)
      refuse(code::kTopKLimit, about::kInput, fmt::format("has K = {}, and needs it below {}", k.front(), kLimit));
  }

  void pad() {
    if (!is_before(Release::v10)) return;
    if (node_.text("mode", "") == "wrap") refuse_attribute("mode");
    if (node_.optional_input(3) != nullptr) refuse(code::kUnsupportedInput, about::kInput, "cannot take axes");
  }

  void scatter() {
    const std::string_view reduction = node_.text("reduction", "");
    if (reduction == "mean") return refuse_attribute("reduction");
    if (reduction == "none" ? node_.op == Op::ScatterND && release_ == Release::v10
                            : !reduction.empty() && (node_.op == Op::ScatterND || is_before(Release::v10)))
      refuse_or_ignore("reduction");
  }

  void einsum() {
    const std::string_view equation = node_.text("equation", "");
    if (std::ranges::any_of(equation, [](unsigned char label) { return std::isupper(label) != 0; }))
      return refuse(code::kUnsupportedAttribute, "equation", "needs lower-case labels");
    if (!is_before(Release::v11)) return;
    if (equation.find('.') != std::string_view::npos)
      return refuse(code::kUnsupportedAttribute, "equation", "cannot take an ellipsis");
    for (const std::string& term : equation_of(node_).operands) {
      if (std::ranges::any_of(term, [&](char label) { return std::ranges::count(term, label) > 1; }))
        return refuse(code::kUnsupportedAttribute, about::kLayout, "cannot take a diagonal");
    }
  }

  void power() {
    if (!is_before(Release::v11)) return;
    if (is_integer(node_.input(0).dtype())) return refuse(code::kUnsupportedType, about::kType, "needs a float base");
    if (is_integer(node_.input(1).dtype())) refuse(code::kUnsupportedType, about::kInput, "needs a float exponent");
  }

  void quantization() {
    const bool is_per_channel = node_.input(1).rank() == 1 && provably_less(1, node_.input(1).shape()->front());
    if (is_per_channel && node_.input(0).rank() != 1 && node_.attribute("axis") == nullptr)
      caution(code::kIgnoredAttribute, Severity::error, "axis", "has no axis, and would silently take 0 instead of 1");
    const Value* zero_point = node_.optional_input(2);
    if (zero_point != nullptr && zero_point->constant() != nullptr && is_integer(zero_point->dtype()) &&
        range_of(*zero_point) != ValueRange{0, 0, true})
      refuse(code::kUnsupportedInput, about::kInput, "needs a zero point of 0");
  }

  void attention() {
    one_output();
    const bool has_cache = node_.optional_input(4) != nullptr || node_.optional_input(6) != nullptr;
    if (has_cache || node_.input(0).rank().value_or(4) != 4 || node_.real("softcap", 0) != 0 ||
        node_.attribute("softmax_precision") != nullptr || node_.integer("left_window_size", -1) >= 0 ||
        node_.integer("right_window_size", -1) >= 0) {
      refuse(code::kUnsupportedOperator, about::kOperator,
             "needs rank 4, and takes no cache, window, softcap or softmax_precision");
    }
  }

  void branches() {
    const std::vector<const Graph*> graphs = node_.subgraphs();
    for (size_t slot = 0; slot < std::min(graphs[0]->outputs().size(), graphs[1]->outputs().size()); ++slot) {
      const auto first = graphs[0]->outputs()[slot]->rank();
      const auto second = graphs[1]->outputs()[slot]->rank();
      if (first && second && first != second)
        return refuse(code::kBranchMismatch, about::kLayout, "has branches whose outputs differ in rank");
    }
  }

  void loop() {
    const Graph& body = *node_.subgraph("body");
    const size_t carried = std::max<size_t>(node_.inputs().size(), 2) - 2;
    for (size_t i = 0; i < carried && i + 2 < body.inputs().size() && i + 1 < body.outputs().size(); ++i) {
      const Shape* before = body.inputs()[i + 2]->shape();
      const Shape* after = body.outputs()[i + 1]->shape();
      if (before != nullptr && after != nullptr &&
          !std::ranges::equal(*before, *after, std::not_fn(provably_different)))
        return refuse(code::kUnsupportedShape, about::kLayout, "carries a value whose shape changes");
    }
    const bool has_count = node_.optional_input(0) != nullptr && scalar_in(&node_.input(0)).value_or(0) < INT32_MAX;
    if (has_count || node_.outputs().size() <= carried) return;
    if (!is_before(Release::v11))
      return refuse(code::kUnboundedLoop, about::kInput, "has scan outputs and no trip count");
    caution(code::kUnboundedLoop, Severity::error, about::kInput,
            "has scan outputs and no trip count, so they would silently get the length 1024");
  }

  const Node& node_;
  Release release_;
  std::vector<Violation>& violations_;
};

}  // namespace

void examine_tensorrt_operator(const Node& node, Release release, std::vector<Violation>& violations) {
  Examination(node, release, violations).run();
}

}  // namespace onnxsmith
