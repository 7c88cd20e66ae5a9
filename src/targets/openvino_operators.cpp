// What OpenVINO refuses or misreads in single operators. The tests show each of these in the real package.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "ops/operands.h"
#include "ops/resize.h"
#include "ops/traits.h"
#include "targets/codes.h"
#include "targets/openvino.h"

namespace onnxsmith {
namespace {

class OpenVinoExamination {
 public:
  OpenVinoExamination(const Node& node, std::vector<Violation>& violations) : node_(node), violations_(violations) {}

  void run() {
    if (is_reduction(node_.op)) return reduction();
    switch (node_.op) {
      case Op::Resize: return resize();
      case Op::Pad: return refuse_value("mode", "wrap");
      case Op::ScatterND:
      case Op::ScatterElements: return refuse_value("reduction", "mean");
      case Op::QuantizeLinear: return quantization();
      case Op::Mod: return modulus();
      case Op::Dropout: return dropout();
      case Op::Unsqueeze:
      case Op::SplitToSequence: return require_constant(1);
      case Op::GridSample:
      case Op::Col2Im: return images();
      case Op::If: return branches();
      case Op::Squeeze: return squeeze();
      case Op::Reshape: return reshape();
      case Op::Attention: return attention();
      case Op::DFT: return fourier();
      case Op::RNN:
      case Op::GRU:
      case Op::LSTM: return recurrence();
      case Op::MaxPool:
        return misread_if(node_.optional_output(1) != nullptr && node_.integer("storage_order", 0) != 0,
                          "storage_order");
      case Op::Split: return split_in_pieces();
      case Op::SpaceToDepth: return misread_if(node_.text("mode", "DCR") != "DCR", "mode");
      case Op::MeanVarianceNormalization: return misread_if(node_.real("epsilon", 0) > 1e-6F, "epsilon");
      default: return;
    }
  }

 private:
  void refuse(std::string_view finding, std::string_view subject, std::string_view what) {
    violations_.push_back({finding, Severity::error, subject, fmt::format("{} {}", node_.op_type, what)});
  }

  void refuse_value(std::string_view attribute, std::string_view value) {
    if (node_.text(attribute, "") == value)
      refuse(code::kUnsupportedAttribute, attribute, fmt::format("cannot take {} = {}", attribute, quote(value)));
  }

  // The node loads, and gives other results.
  void misread_if(bool is_misread, std::string_view subject, std::string_view what = {}) {
    if (!is_misread) return;
    refuse(code::kIgnoredAttribute, subject, fmt::format("would silently ignore {}", what.empty() ? subject : what));
    violations_.back().is_refusal = false;
  }

  // The front end folds what follows from constants and sizes.
  void require_constant(size_t slot) {
    const Value* input = node_.optional_input(slot);
    if (input == nullptr || input->stored || input->contents) return;
    refuse(code::kNonConstantInput, about::kInput, fmt::format("needs a constant {}", node_.schema->input(slot)->name));
    violations_.back().wanted_constant = input;
  }

  void images() {
    if (node_.output().rank().value_or(4) != 4) refuse(code::kUnsupportedShape, about::kLayout, "needs 4 dims");
  }

  // These four leave a rank open, and the CPU plugin needs that of every value.
  void branches() {
    if (node_.input(0).stored || node_.input(0).contents) return;
    const auto is_alike = [](const Value* a, const Value* b) {
      return !a->rank() || !b->rank() || a->rank() == b->rank();
    };
    if (!std::ranges::equal(node_.subgraphs()[0]->outputs(), node_.subgraphs()[1]->outputs(), is_alike))
      refuse(code::kBranchMismatch, about::kLayout, "has branches whose outputs differ in rank");
  }

  void squeeze() {
    const Shape* shape = node_.input(0).shape();
    if (node_.optional_input(1) == nullptr && node_.attribute("axes") == nullptr && shape != nullptr &&
        !product(*shape).constant())
      refuse(code::kUnsupportedShape, about::kLayout, "needs axes where a dim is dynamic");
  }

  void reduction() {
    const Value* axes = node_.optional_input(1);
    const bool has_several = axes != nullptr && axes->shape() != nullptr && product(*axes->shape()).constant() > 1;
    if (has_several && node_.integer("keepdims", 1) == 0) require_constant(1);
  }

  void reshape() {
    const Value* target = node_.optional_input(1);
    if (target != nullptr && target->is_input() && !target->stored && !node_.output().rank())
      refuse(code::kUnsupportedShape, about::kLayout, "needs a shape of known length");
  }

  void quantization() {
    if (node_.output().dtype() == DType::float4e2m1)
      return refuse(code::kUnsupportedType, about::kType, "cannot work in float4e2m1");
    if (node_.integer("block_size", 0) > 0 && node_.optional_input(2) == nullptr)
      refuse(code::kUnsupportedInput, about::kInput, "needs a zero point for its blocks");
  }

  void modulus() {
    if (is_float(node_.input(0).dtype()) && node_.integer("fmod", 0) == 0)
      refuse(code::kUnsupportedAttribute, "fmod", "needs fmod = 1 for floats");
  }

  void dropout() {
    require_constant(2);
    const Value* training = node_.optional_input(2);
    if (training != nullptr && training->stored && training->stored->tensor.doubles() != std::vector{0.0})
      refuse(code::kUnsupportedInput, about::kInput, "cannot train");
  }

  void resize() {
    refuse_value("coordinate_transformation_mode", "half_pixel_symmetric");
    refuse_value("coordinate_transformation_mode", "tf_crop_and_resize");
    const Resizing resizing = resizing_of(node_);
    const bool may_shrink = !resizing.all_scales([](double scale) { return scale >= 1; });
    misread_if(node_.integer("antialias", 0) != 0 && !resizing.is_nearest() && may_shrink, "antialias");
    misread_if(node_.integer("exclude_outside", 0) != 0 && resizing.mode == "cubic", "exclude_outside");
    misread_if(resizing.by_sizes && node_.text("keep_aspect_ratio_policy", "stretch") != "stretch",
               "keep_aspect_ratio_policy");
  }

  void recurrence() {
    misread_if(node_.optional_input(7) != nullptr, about::kInput, "its peepholes");
    misread_if(node_.integer("input_forget", 0) != 0, "input_forget");
    const Attribute* activations = node_.attribute("activations");
    if (activations == nullptr) return;
    const auto other = std::ranges::find_if(activations->strings, [](const std::string& each) {
      const std::string name = lower_case(each);
      return name != "sigmoid" && name != "tanh" && name != "relu";
    });
    if (other != activations->strings.end())
      refuse(code::kUnsupportedAttribute, "activations", fmt::format("cannot take the activation {}", quote(*other)));
  }

  void split_in_pieces() {
    if (node_.attribute("num_outputs") == nullptr) return;
    const std::optional<Shape> sizes = split_sizes(node_);
    misread_if(!sizes || (!to_ints(*sizes) && !provably_equal(sizes->front(), sizes->back())), "num_outputs",
               "that a dynamic dim may not divide evenly");
  }

  void attention() {
    for (const std::string_view window : {"left_window_size", "right_window_size"})
      misread_if(node_.integer(window, -1) >= 0, window);
  }

  void fourier() {
    const std::optional<std::int64_t> rank = node_.input(0).rank();
    if (node_.graph().opset() >= 20) {
      // It takes axis 1, as the default once was.
      const Ints axis = listed_ints(node_, "", 2, Ints{-2}).value_or(Ints());
      misread_if(axis != Ints{1} && (!rank || axis != Ints{1 - *rank}), about::kInput, "its axis");
    }
    misread_if(node_.integer("onesided", 0) != 0, "onesided", "the last dim, and give another shape");
  }

  const Node& node_;
  std::vector<Violation>& violations_;
};

}  // namespace

void examine_openvino_operator(const Node& node, std::vector<Violation>& violations) {
  OpenVinoExamination(node, violations).run();
}

}  // namespace onnxsmith
