#include "transforms/opset/opset_lowering.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "ops/operands.h"
#include "ops/resize.h"
#include "ops/runtime_schema.h"
#include "ops/schema.h"
#include "ops/traits.h"
#include "rewrite/node_edits.h"
#include "rewrite/prune.h"

namespace onnxsmith {
namespace {

using Problem = std::string_view;

struct Lowering {
  std::int64_t opset;  // the first with the new form
  std::vector<Op> ops;
  Problem (*lower)(Node& node);
};

void drop_inputs_from(Node& node, size_t first) {
  const std::vector<Value*> inputs = node.inputs();
  node.keep_inputs(first);
  for (size_t slot = first; slot < inputs.size(); ++slot) {
    if (inputs[slot] != nullptr) prune(*inputs[slot]);
  }
}

// The inputs from the second on become lists of these names.
Problem lists_to_attributes(Node& node, const std::vector<std::string>& names) {
  for (size_t slot = 1; slot < node.inputs().size(); ++slot) {
    if (node.inputs()[slot] == nullptr) continue;
    const std::optional<Ints> list = ints_in(&node.input(slot));
    if (!list || slot > names.size()) return "an input that must become an attribute is not constant";
    if (!list->empty()) set(node, {names[slot - 1], *list});
  }
  drop_inputs_from(node, 1);
  return {};
}

Problem scalar_to_attribute(Node& node, size_t slot, const char* name) {
  if (node.optional_input(slot) == nullptr) return {};
  const std::optional<double> number = scalar_in(&node.input(slot));
  if (!number || *number != static_cast<float>(*number))
    return "an input that must become an attribute is not a float32 constant";
  set(node, {name, static_cast<float>(*number)});
  return {};
}

Problem axes_to_attribute(Node& node) {
  if (node.schema->attribute("axes") != nullptr || node.attribute("axes") != nullptr) return {};
  const Problem problem = lists_to_attributes(node, {"axes"});
  if (node.attribute("axes") != nullptr) drop(node, "noop_with_empty_axes");
  return problem;
}

// Before opset 11, axes count from the front only.
Problem make_axes_positive(Node& node) {
  const std::optional<std::int64_t> rank =
      (node.op == Op::Unsqueeze || node.op == Op::OneHot ? node.output() : node.input(0)).rank();
  for (Attribute& attribute : node.attributes) {
    if (attribute.name != "axis" && attribute.name != "axes") continue;
    for (std::int64_t& axis : attribute.ints) {
      if (axis < 0 && !rank) return "it counts axes from the back, and the rank is unknown";
      if (axis < 0) axis += *rank;
    }
  }
  return {};
}

Value* add_index(Node& node, std::int64_t index) {
  return &node.graph().add_constant(Tensor::from_ints(DType::int64, {}, Ints{index}), "index");
}

// A dim of the node's first input, as a scalar.
Value* add_size_before(Node& node, std::int64_t axis) {
  return add_before(node, Op::Gather, {add_before(node, Op::Shape, {&node.input(0)}), add_index(node, axis)});
}

Problem gather_to_10(Node& node) {
  const Tensor* given = node.input(1).constant();
  std::optional<Ints> indices =
      given != nullptr && is_integer(given->dtype()) ? std::optional(given->ints()) : std::nullopt;
  if (!indices || std::ranges::all_of(*indices, [](std::int64_t index) { return index >= 0; })) return {};
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  const std::optional<std::int64_t> size = axis ? (*node.input(0).shape())[*axis].constant() : std::nullopt;
  if (!axis) return "it counts indices from the back, and the rank is unknown";
  const auto stored = [&](const Ints& numbers) {
    return &node.graph().add_constant(Tensor::from_ints(DType::int64, given->shape(), numbers), "indices");
  };
  if (size) {
    for (std::int64_t& index : *indices) index += index < 0 ? *size : 0;
    set_constant(node, 1, Tensor::from_ints(given->dtype(), given->shape(), *indices), "indices");
    return {};
  }
  Ints from_back(indices->size());
  std::ranges::transform(*indices, from_back.begin(), [](std::int64_t index) { return index < 0 ? 1 : 0; });
  Value* offsets = add_before(node, Op::Mul, {stored(from_back), add_size_before(node, *axis)});
  node.set_input(1, add_before(node, Op::Add, {stored(*indices), offsets}));
  return {};
}

Problem slice_to_9(Node& node) {
  const std::optional<Ints> steps = listed_ints(node, "", 4, Ints());
  if (!steps || *steps != Ints(steps->size(), 1)) return "it takes steps";
  drop_inputs_from(node, 4);
  const Problem problem = lists_to_attributes(node, {"starts", "ends", "axes"});
  return problem.empty() ? make_axes_positive(node) : problem;
}

// The older Scatter counts its indices from the front only.
Problem scatter_to_10(Node& node) {
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  if (!axis) return "the rank of its input is unknown";
  if (node.text("reduction", "none") != "none") return "it combines its updates, which takes opset 16";
  Value* indices = add_before(node, Op::Cast, {&node.input(1)}, {{"to", DType::int64}});
  Value* is_from_back = add_before(node, Op::Less, {indices, add_index(node, 0)});
  Value* wrapped = add_before(node, Op::Add, {indices, add_size_before(node, *axis)});
  node.set_input(1, add_before(node, Op::Where, {is_from_back, wrapped, indices}));
  node.attributes = {{"axis", *axis}};
  set_operator(node, Op::Scatter);
  return {};
}

Problem branches_to_10(Node& node) {
  const std::vector<Graph*> branches = node.subgraphs();
  const auto agree = [](const Value* a, const Value* b) { return !contradicts(a->type, b->type); };
  return std::ranges::equal(branches[0]->outputs(), branches[1]->outputs(), agree)
             ? ""
             : "before opset 11, its branches must give the same shapes";
}

Problem hamming_window_to_28(Node& node) {
  if (!has_early_hamming_coefficients(node)) return "its coefficients have no earlier form";
  drop(node, "alpha");
  drop(node, "beta");
  return {};
}

// Without an operand it is always false, and with a plain one always true.
Problem optional_to_17(Node& node) {
  const Value* operand = node.optional_input(0);
  if (operand != nullptr && (operand->type.kind == Type::Kind::optional || operand->type.kind == Type::Kind::unknown))
    return {};
  if (node.op == Op::OptionalHasElement) {
    drop_inputs_from(node, 0);
    set_constant(node, 0, Tensor::from_ints(DType::boolean, {}, Ints{operand != nullptr ? 1 : 0}), "has_element");
  }
  set_operator(node, Op::Identity);
  return {};
}

Problem top_k_to_9(Node& node) {
  const std::optional<Ints> k = ints_in(&node.input(1));
  if (!k || k->size() != 1) return "its K is not constant";
  set(node, {"k", k->front()});
  drop_inputs_from(node, 1);
  return {};
}

Problem clip_to_10(Node& node) {
  Problem problem = scalar_to_attribute(node, 1, "min");
  if (problem.empty()) problem = scalar_to_attribute(node, 2, "max");
  // The old defaults are the largest finite numbers, which would clip an infinity.
  if (node.attribute("min") == nullptr) set(node, {"min", -INFINITY});
  if (node.attribute("max") == nullptr) set(node, {"max", INFINITY});
  // Crossed bounds give the upper one, which the old kernel must be told.
  if (node.real("min", 0) > node.real("max", 0)) set(node, {"min", node.real("max", 0)});
  drop_inputs_from(node, 1);
  return problem;
}

Problem pad_to_10(Node& node) {
  if (const Problem problem = scalar_to_attribute(node, 2, "value"); !problem.empty()) return problem;
  drop_inputs_from(node, 2);
  return lists_to_attributes(node, {"pads"});
}

Problem gemm_to_10(Node& node) {
  if (node.optional_input(2) != nullptr) return {};
  if (!is_arithmetic(node.output().dtype())) return "its type is unknown";
  set_constant(node, 2, Tensor::from_ints(node.output().dtype(), {1}, Ints{0}), "zero");
  return {};
}

Problem resize_to_10(Node& node) {
  const Resizing resizing = resizing_of(node);
  if (!has_form_before_11(node))
    return "before opset 11 it can only enlarge, by known scales, with asymmetric coordinates";
  node.attributes = {{"mode", std::string(resizing.mode)}};
  drop_inputs_from(node, 1);
  set_constant(node, 1, Tensor::from_doubles(DType::float32, {std::ssize(resizing.scales)}, resizing.scales), "scales");
  return {};
}

Problem resize_to_12(Node& node) {
  for (const size_t slot : {1, 2}) {
    if (node.optional_input(slot) == nullptr)
      set_constant(node, slot, Tensor(DType::float32, {0}, std::string()), "empty");
  }
  return {};
}

// It used to work on all axes from its own on, as one.
Problem softmax_to_12(Node& node) {
  const std::optional<std::int64_t> axis = axis_of(node, -1);
  set(node, {"axis", axis.value_or(node.integer("axis", -1))});
  if (!axis) return node.integer("axis", -1) == -1 ? "" : "the rank of its input is unknown";
  const Shape shape = *node.input(0).shape();
  if (product(std::span(shape).subspan(*axis + 1)) == 1) return {};

  Ints perm = all_axes(std::ssize(shape));
  std::swap(perm[*axis], perm.back());
  const auto add = [&](Op op, Value& x, Attribute attribute) -> Value& {
    return node.graph().add_node(op, std::array{&x}, {std::move(attribute)}, node.name + "_", &node).output();
  };
  Value& turned = add(Op::Transpose, node.input(0), {"perm", perm});
  turned.type = Type::tensor(node.input(0).dtype(), Shape(shape.size()));
  Value& inner = add(node.op, turned, {"axis", std::ssize(shape) - 1});
  supersede(node, add(Op::Transpose, inner, {"perm", perm}));
  return {};
}

Problem quantization_to_12(Node& node) {
  if (node.input(1).shape() == nullptr || product(*node.input(1).shape()) != 1)
    return "it has a scale for each channel";
  drop(node, "axis");
  return {};
}

// Without allowzero, a 0 stands for the input's dim.
Problem reshape_to_13(Node& node) {
  if (needs_allowzero(node)) return "it needs allowzero for a dim that may be 0, which --dim would fix";
  drop(node, "allowzero");
  return {};
}

Problem shape_to_14(Node& node) {
  if (node.attributes.empty()) return {};
  Graph& graph = node.graph();
  std::vector<Value*> inputs{&graph.add_node(Op::Shape, node.inputs(), {}, node.name + "_", &node).output()};
  for (const std::int64_t bound : {node.integer("start", 0), node.integer("end", INT64_MAX)})
    inputs.push_back(&graph.add_constant(Tensor::list(Ints{bound}), "bound"));
  Node& slice = graph.add_node(Op::Slice, inputs, {}, node.name + "_", &node);
  supersede(node, slice.output());
  return {};
}

Problem roi_align_to_15(Node& node) {
  if (node.text("coordinate_transformation_mode", "half_pixel") != "output_half_pixel")
    return "half_pixel has no earlier form";
  drop(node, "coordinate_transformation_mode");
  return {};
}

Problem split_to_17(Node& node) {
  if (node.attribute("num_outputs") == nullptr) return {};
  const std::optional<Shape> sizes = split_sizes(node);
  const std::optional<Ints> fixed = sizes ? to_ints(*sizes) : std::nullopt;
  if (!fixed && !(sizes && provably_equal(sizes->front(), sizes->back())))
    return "its pieces may be uneven, and their sizes are dynamic";
  if (fixed) set_constant(node, 1, Tensor::list(*fixed), "split");
  drop(node, "num_outputs");
  return {};
}

Problem dft_to_19(Node& node) {
  const std::optional<Ints> axis = listed_ints(node, "", 2, Ints{-2});
  if (!axis || axis->size() != 1) return "its axis is not constant";
  set(node, {"axis", axis->front()});
  drop_inputs_from(node, 2);
  return {};
}

Problem grid_sample_to_19(Node& node) {
  if (node.input(0).rank() != 4) return "before opset 20 it takes only images";
  const std::string mode(node.text("mode", "linear"));
  set(node, {"mode", mode == "nearest" ? mode : "bi" + mode});
  return {};
}

Problem pool_to_21(Node& node) {
  return has_settled_windows(node) ? "" : "ceil_mode may give another size before opset 22";
}

Problem drop_unit_dilations(Node& node) {
  const Ints* dilations = node.integers("dilations");
  if (dilations != nullptr && *dilations == Ints(dilations->size(), 1)) drop(node, "dilations");
  return {};
}

Problem unless(bool is_new_form) { return is_new_form ? "its mode has no earlier form" : ""; }

bool takes(const Parameter& parameter, const Type& type) {
  if (type.kind == Type::Kind::sequence) return parameter.takes_sequences;
  if (type.kind == Type::Kind::optional) return parameter.takes_optionals;
  return !type.is_tensor() || type.dtype == DType::undefined || parameter.accepts(type.dtype);
}

// The latest first.
const std::vector<Lowering>& lowerings() {
  static const std::vector<Lowering> all{
      {29, {Op::Gemm}, [](Node& node) { return unless(node.input(0).rank() != 2); }},
      {29, {Op::HammingWindow}, hamming_window_to_28},
      {29,
       {Op::MeanVarianceNormalization},
       [](Node&) { return Problem("runtimes compute its earlier version without an epsilon"); }},
      {29,
       {Op::ScatterElements, Op::ScatterND},
       [](Node& node) { return unless(node.text("reduction", "") == "mean"); }},
      {28,
       {Op::Mod},
       [](Node& node) { return unless(!is_integer(node.input(0).dtype()) && node.integer("fmod", 0) == 0); }},
      {22, {Op::MaxPool, Op::AveragePool, Op::LpPool}, pool_to_21},
      {20, {Op::DFT}, dft_to_19},
      {20, {Op::GridSample}, grid_sample_to_19},
      {19, {Op::AveragePool}, drop_unit_dilations},
      {19, {Op::AveragePool}, refuse_overhang},
      // It only concerns the float8 types, which came with it.
      {19,
       {Op::Cast, Op::QuantizeLinear},
       [](Node& node) {
         drop(node, "saturate");
         return Problem();
       }},
      {19, {Op::Pad}, [](Node& node) { return unless(node.text("mode", "") == "wrap"); }},
      {19,
       {Op::Resize},
       [](Node& node) { return unless(node.text("coordinate_transformation_mode", "") == "half_pixel_symmetric"); }},
      {18, reduction_ops(), [](Node& node) { return node.op == Op::ReduceSum ? Problem() : axes_to_attribute(node); }},
      {18, {Op::Split}, split_to_17},
      {18, {Op::OptionalGetElement, Op::OptionalHasElement}, optional_to_17},
      {18, {Op::LpPool}, drop_unit_dilations},
      {18,
       {Op::ScatterElements, Op::ScatterND},
       [](Node& node) { return unless(node.text("reduction", "") == "max" || node.text("reduction", "") == "min"); }},
      {16, {Op::RoiAlign}, roi_align_to_15},
      {15, {Op::Shape}, shape_to_14},
      {14, {Op::Reshape}, reshape_to_13},
      {13, {Op::Squeeze, Op::Unsqueeze, Op::ReduceSum}, axes_to_attribute},
      {13, {Op::Split}, [](Node& node) { return lists_to_attributes(node, {"split"}); }},
      {13, {Op::Resize}, resize_to_12},
      {13, {Op::QuantizeLinear, Op::DequantizeLinear}, quantization_to_12},
      {13, {Op::Softmax, Op::LogSoftmax, Op::Hardmax}, softmax_to_12},
      {11, {Op::Clip}, clip_to_10},
      {11, {Op::Pad}, pad_to_10},
      {11, {Op::Gemm}, gemm_to_10},
      {11, {Op::Gather}, gather_to_10},
      {11, {Op::If}, branches_to_10},
      {11, {Op::ScatterElements}, scatter_to_10},
      {11, {Op::Resize}, resize_to_10},
      {11, reduction_ops(), make_axes_positive},
      {11,
       {Op::ArgMax, Op::ArgMin, Op::Compress, Op::Concat, Op::Flatten, Op::Gather, Op::Hardmax, Op::LogSoftmax,
        Op::OneHot, Op::Softmax, Op::Split, Op::Squeeze, Op::TopK, Op::Unsqueeze},
       make_axes_positive},
      {10, {Op::MaxPool}, drop_unit_dilations},
      {10, {Op::Slice}, slice_to_9},
      {10, {Op::TopK}, top_k_to_9},
      {10,
       {Op::Resize},
       [](Node& node) {
         set_operator(node, Op::Upsample);
         return Problem();
       }},
  };
  return all;
}

}  // namespace

std::string lower_to_opset(Node& node, std::int64_t from, std::int64_t to) {
  const Schema* schema = find_schema("", node.op_type, from);
  if (schema != nullptr && schema == find_schema("", node.op_type, to)) return {};
  if (schema == nullptr && op_from_name(node.op_type) == Op::Other) return {};
  if (schema != nullptr && schema->since_version > kNewestReviewedOpset)
    return "this version of it is newer than this onnxsmith knows";
  // The runtime has a few operators ahead of the standard.
  if (is_runtime_operator(node)) return {};
  if (node.op == Op::Other) return "its form has changed, and it has an attribute that is unknown or set by a caller";

  for (const Lowering& lowering : lowerings()) {
    if (node.is_erased() || lowering.opset > from || lowering.opset <= to ||
        std::ranges::count(lowering.ops, node.op) == 0)
      continue;
    if (const Problem problem = lowering.lower(node); !problem.empty()) return std::string(problem);
  }
  if (node.is_erased()) return {};

  const Schema* earlier = find_schema(node.op, to);
  if (earlier == nullptr) return "the operator does not exist there";
  const auto is_new = [&](const Attribute& attribute) { return earlier->attribute(attribute.name) == nullptr; };
  std::erase_if(node.attributes,
                [&](const Attribute& attribute) { return is_new(attribute) && schema->is_default(attribute); });
  if (const auto found = std::ranges::find_if(node.attributes, is_new); found != node.attributes.end())
    return "its attribute " + quote(found->name) + " does not exist there";
  while (!node.inputs().empty() && node.inputs().back() == nullptr) node.keep_inputs(node.inputs().size() - 1);
  for (size_t slot = 0; slot < std::max(node.inputs().size(), node.outputs().size()); ++slot) {
    for (const auto& [parameter, value] : {std::pair(earlier->input(slot), node.optional_input(slot)),
                                           std::pair(earlier->output(slot), node.optional_output(slot))}) {
      if (parameter != nullptr && value != nullptr && !takes(*parameter, value->type))
        return "it cannot work on " + to_string(without_shape(value->type)) + " there";
    }
  }
  return {};
}

}  // namespace onnxsmith
