#include "transforms/opset/opset_raising.h"

#include <algorithm>
#include <array>

#include "ir/graph.h"
#include "ops/operands.h"
#include "ops/runtime_schema.h"
#include "ops/traits.h"
#include "rewrite/node_edits.h"
#include "tensor/movement.h"

namespace onnxsmith {
namespace {

using Problem = std::string_view;

struct OpsetChange {
  std::int64_t opset;  // the first with the new form
  std::vector<Op> ops;
  Problem (*adapt)(Node& node);
};

// Integers become int64, and floats `dtype`.
Problem move_to_input(Node& node, std::string_view name, size_t slot, DType dtype = DType::float32) {
  const Attribute* attribute = node.attribute(name);
  if (attribute == nullptr) return {};
  if (!is_float(dtype)) return "the type of its input is unknown";
  const std::vector<double> floats(attribute->floats.begin(), attribute->floats.end());
  const bool is_list = attribute->kind == AttributeKind::integers || attribute->kind == AttributeKind::reals;
  const Ints shape = is_list ? Ints{std::ssize(attribute->ints) + std::ssize(floats)} : Ints();
  set_constant(node, slot,
               floats.empty() ? Tensor::from_ints(DType::int64, shape, attribute->ints)
                              : Tensor::from_doubles(dtype, shape, floats),
               name);
  drop(node, name);
  return {};
}

Problem axes_to_input(Node& node) {
  // An empty list meant the same as none.
  if (node.integers("axes") != nullptr && node.integers("axes")->empty()) drop(node, "axes");
  return move_to_input(node, "axes", 1);
}

Problem slice_to_inputs(Node& node) {
  size_t slot = 0;
  for (const std::string_view name : {"starts", "ends", "axes"}) move_to_input(node, name, ++slot);
  return {};
}

Problem clip_to_inputs(Node& node) {
  const Problem problem = move_to_input(node, "min", 1, node.input(0).dtype());
  return problem.empty() ? move_to_input(node, "max", 2, node.input(0).dtype()) : problem;
}

Problem pad_to_inputs(Node& node) {
  if (node.real("value", 0) == 0) drop(node, "value");
  move_to_input(node, "pads", 1);
  return move_to_input(node, "value", 2, node.input(0).dtype());
}

Problem top_k_to_input(Node& node) {
  set(node, {"k", Ints{node.integer("k", 0)}});
  return move_to_input(node, "k", 1);
}

Problem drop_spatial(Node& node) {
  const bool is_per_channel = node.integer("spatial", 1) == 1;
  drop(node, "spatial");
  if (!is_per_channel && node.outputs().size() > 1) return "in training, spatial = 0 has no later form";
  if (is_per_channel || node.input(1).rank() == 1) return {};
  // Each element of a sample has parameters of its own, so each becomes a channel.
  Value* flat = &node.graph().add_constant(Tensor::list(Ints{-1}), "shape");
  std::vector<Value*> inputs{add_before(node, Op::Flatten, {&node.input(0)})};
  for (size_t slot = 1; slot < node.inputs().size(); ++slot)
    inputs.push_back(add_before(node, Op::Reshape, {&node.input(slot), flat}));
  Value* rows = add_before(node, Op::BatchNormalization, inputs, node.attributes);
  supersede(node, *add_before(node, Op::Reshape, {rows, add_before(node, Op::Shape, {&node.input(0)})}));
  return {};
}

// The experimental one, which the runtime has kept.
Problem mean_variance_to_9(Node& node) {
  if (node.integer("normalize_variance", 1) == 0) return "normalize_variance = 0 has no later form";
  node.attributes = {{"axes", node.integer("across_channels", 0) != 0 ? Ints{0, 1, 2, 3} : Ints{0, 2, 3}}};
  return {};
}

Problem hamming_window_to_29(Node& node) {
  set(node, {"alpha", kEarlyHammingAlpha});
  set(node, {"beta", kEarlyHammingBeta});
  return {};
}

Problem require_one_output(Node& node) {
  const auto is_read = [](const Value* output) { return output != nullptr && !output->uses().empty(); };
  const bool differs = node.op == Op::Dropout ? std::any_of(node.outputs().begin() + 1, node.outputs().end(), is_read)
                                              : node.outputs().size() > 1;
  return differs ? "its optional outputs have changed their meaning" : "";
}

// The old Resize sampled asymmetrically, and rounded down when enlarging and up when shrinking.
Problem resize_to_11(Node& node) {
  if (node.optional_input(1) == nullptr) return "it has no scales";
  Value& scales = node.input(1);
  if (node.text("mode", "nearest") == "nearest" && node.attribute("nearest_mode") == nullptr) {
    if (scales.constant() == nullptr || !is_arithmetic(scales.dtype()))
      return "its rounding depends on scales that are not constant";
    const std::vector<double> numbers = scales.constant()->doubles();
    const bool shrinks = std::ranges::any_of(numbers, [](double scale) { return scale < 1; });
    if (shrinks && std::ranges::any_of(numbers, [](double scale) { return scale > 1; }))
      return "it both shrinks and enlarges, which round differently";
    set(node, {"nearest_mode", std::string(shrinks ? "ceil" : "floor")});
  }
  set(node, {"coordinate_transformation_mode", std::string("asymmetric")});
  node.set_input(2, &scales);
  set_constant(node, 1, Tensor(DType::float32, {0}, std::string()), "roi");
  return {};
}

Problem resize_to_13(Node& node) {
  for (const size_t slot : {1, 2}) {
    const Value* input = node.optional_input(slot);
    if (input != nullptr && input->shape() != nullptr && product(*input->shape()) == 0) node.set_input(slot, nullptr);
  }
  if (node.text("coordinate_transformation_mode", "") != "tf_half_pixel_for_nn") return {};
  return "no later mode picks the same pixels as tf_half_pixel_for_nn does here";
}

// It used to work on all axes from its own on, as one.
Problem softmax_on_one_axis(Node& node, std::vector<Attribute> reshape_attributes) {
  const std::int64_t axis = node.integer("axis", 1);
  const std::optional<std::int64_t> first = axis_of(node, 1);
  const bool is_last = axis == -1 || (first && product(std::span(*node.input(0).shape()).subspan(*first + 1)) == 1);
  set(node, {"axis", is_last ? axis : -1});
  if (is_last) return {};

  Graph& graph = node.graph();
  Value* x = &node.input(0);

  Value* shape = &graph.add_node(Op::Shape, std::array{x}, {}, node.name + "_", &node).output();
  Value* flat = &graph.add_node(Op::Flatten, std::array{x}, {{"axis", axis}}, node.name + "_", &node).output();
  Node& inner = graph.add_node(node.op, std::array{flat}, node.attributes, "", &node);
  inner.name = node.name;
  inner.extra = node.extra;
  Value& restored = graph
                        .add_node(Op::Reshape, std::array{&inner.output(), shape}, std::move(reshape_attributes),
                                  node.name + "_", &node)
                        .output();
  supersede(node, restored);
  return {};
}

Problem softmax_to_13(Node& node) { return softmax_on_one_axis(node, {}); }

// From here on, the Reshape can restore a dim that is empty.
Problem softmax_to_14(Node& node) { return softmax_on_one_axis(node, {{"allowzero", 1}}); }

Problem split_to_18(Node& node) {
  if (node.optional_input(1) == nullptr) set(node, {"num_outputs", std::ssize(node.outputs())});
  return {};
}

Problem dft_to_20(Node& node) {
  set(node, {"axis", node.integer("axis", 1)});
  return move_to_input(node, "axis", 2);
}

Problem grid_sample_to_20(Node& node) {
  const std::string mode(node.text("mode", "bilinear"));
  set(node, {"mode", mode.starts_with("bi") ? mode.substr(2) : mode});
  return {};
}

// Its scale and bias were one for each group, and are now one for each channel.
Problem group_normalization_to_21(Node& node) {
  constexpr std::int64_t kMostChannels = 1 << 24;
  const std::int64_t groups = node.integer("num_groups", 0);
  const bool has_inputs = node.inputs().size() == 3 && std::ranges::count(node.inputs(), nullptr) == 0;
  const std::int64_t channels =
      has_inputs && node.input(0).rank() >= 2 ? (*node.input(0).shape())[1].constant().value_or(0) : 0;
  if (groups <= 0 || channels == 0 || channels % groups != 0) return "its number of channels is unknown";
  if (channels > kMostChannels) return "it has too many channels";
  for (const size_t slot : {1, 2}) {
    const Tensor* tensor = node.input(slot).constant();
    if (tensor == nullptr || !is_float(tensor->dtype()) || tensor->shape() != Ints{groups})
      return "its scale and bias are not constants, one for each group";
    set_constant(node, slot, picked(*tensor, {{groups, channels / groups}, {1, 0}}).reshaped({channels}),
                 node.input(slot).name());
  }
  return {};
}

// From opset 21, ONNX Runtime's optimiser copies an int8 pair around a node that moves data, converts the copy to uint8
// but for its output_dtype, and then fails to load the model. It leaves alone a pair without a zero point, or in uint8.
Problem quantize_to_21(Node& node) {
  constexpr std::int64_t kToUnsigned = 128;
  const auto moves_data = [](const Node* other) {
    return other != nullptr && (only_picks(*other) || is_reshaping(other->op) || other->op == Op::MaxPool);
  };
  const std::optional<double> zero = scalar_in(node.optional_input(2));
  if (!zero || node.output().dtype() != DType::int8 || node.input(0).constant() != nullptr) return {};
  std::vector<Node*> pair{&node};
  bool is_copied = moves_data(node.input(0).producer());
  for (const Use& use : node.output().uses()) {
    if (use.node->op != Op::DequantizeLinear || use.slot != 0 || scalar_in(use.node->optional_input(2)) != zero)
      return {};
    pair.push_back(&node.output().reader(use));
    for (const Use& next : use.node->output().uses()) is_copied = is_copied || moves_data(next.node);
  }
  if (!is_copied) return {};
  for (Node* each : pair) {
    if (*zero == 0) {
      each->keep_inputs(2);
    } else {
      const Ints shifted{static_cast<std::int64_t>(*zero) + kToUnsigned};
      set_constant(*each, 2, Tensor::from_ints(DType::uint8, static_shape(each->input(2)).value_or(Ints()), shifted),
                   "zero_point");
    }
  }
  if (*zero == 0) {
    set(node, {"output_dtype", DType::int8});
  } else {
    node.graph().rename(node.output(), node.output().name());
    node.output().type.dtype = DType::uint8;
    node.output().declared.reset();
  }
  return {};
}

const std::vector<OpsetChange>& changes() {
  static const std::vector<OpsetChange> all{
      {9, {Op::BatchNormalization}, drop_spatial},
      {9, {Op::MeanVarianceNormalization}, mean_variance_to_9},
      {9, {Op::Upsample}, [](Node& node) { return move_to_input(node, "scales", 1); }},
      {9, {Op::Scan}, [](Node&) { return Problem("a Scan over batches has no later form"); }},
      {10, {Op::Slice}, slice_to_inputs},
      {10, {Op::TopK}, top_k_to_input},
      {10, {Op::Dropout}, require_one_output},
      {10,
       {Op::Upsample},
       [](Node& node) {
         set_operator(node, Op::Resize);
         // It could only enlarge. resize_to_11 keeps this, and opset 10 has no such attribute.
         if (node.text("mode", "nearest") == "nearest" && node.input(1).constant() == nullptr)
           set(node, {"nearest_mode", std::string("floor")});
         return Problem();
       }},
      {11, {Op::Clip}, clip_to_inputs},
      {11, {Op::Pad}, pad_to_inputs},
      {11, {Op::Resize}, resize_to_11},
      {11,
       {Op::Scatter},
       [](Node& node) {
         set_operator(node, Op::ScatterElements);
         return Problem();
       }},
      {12, {Op::Dropout}, require_one_output},
      {12, {Op::Dropout}, [](Node& node) { return move_to_input(node, "ratio", 1); }},
      {13, {Op::Squeeze, Op::Unsqueeze, Op::ReduceSum}, axes_to_input},
      {13, {Op::Split}, [](Node& node) { return move_to_input(node, "split", 1); }},
      {13, {Op::Resize}, resize_to_13},
      {13, {Op::Softmax, Op::LogSoftmax, Op::Hardmax}, softmax_to_13},
      {14, {Op::BatchNormalization}, require_one_output},
      {16,
       {Op::RoiAlign},
       [](Node& node) {
         set(node, {"coordinate_transformation_mode", std::string("output_half_pixel")});
         return Problem();
       }},
      {18, reduction_ops(), axes_to_input},
      {18, {Op::Split}, split_to_18},
      {19, {Op::AveragePool}, refuse_overhang},
      {20, {Op::DFT}, dft_to_20},
      {20, {Op::GridSample}, grid_sample_to_20},
      {21, {Op::GroupNormalization}, group_normalization_to_21},
      {21, {Op::QuantizeLinear}, quantize_to_21},
      {29, {Op::HammingWindow}, hamming_window_to_29},
  };
  return all;
}

}  // namespace

std::string_view raise_to_opset(Node& node, std::int64_t from, std::int64_t to) {
  const Schema* later = find_schema("", node.op_type, to);
  if (later != nullptr && later->since_version > std::max(from, kNewestReviewedOpset))
    return "its later version is newer than this onnxsmith knows";
  // libonnx marks the first GroupNormalization as deprecated, so it has no schema.
  const bool is_understood = node.op != Op::Other || is_runtime_operator(node) ||
                             node.op_type == "GroupNormalization" || node.op_type == "Resize";
  for (const OpsetChange& change : changes()) {
    if (node.is_erased() || change.opset <= from || change.opset > to ||
        std::ranges::count(change.ops, op_from_name(node.op_type)) == 0)
      continue;
    if (!is_understood ||
        std::ranges::any_of(node.attributes, [](const Attribute& each) { return !each.reference.empty(); })) {
      return "its form has changed, and it has an attribute that is unknown or set by a caller";
    }
    const auto adapt = change.adapt == softmax_to_13 && to >= 14 ? softmax_to_14 : change.adapt;
    if (const Problem problem = adapt(node); !problem.empty()) return problem;
  }
  if (to == 10 && node.op == Op::Resize) drop(node, "nearest_mode");
  return {};
}

}  // namespace onnxsmith
