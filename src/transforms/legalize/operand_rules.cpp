// The same operator, or plainer ones, with operands and attributes that the target takes.

#include <algorithm>
#include <cctype>

#include "base/checked.h"
#include "base/text.h"
#include "infer/value_range.h"
#include "ops/einsum.h"
#include "ops/operands.h"
#include "ops/schema.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "transforms/legalize/legal_rules.h"

namespace onnxsmith {
namespace {

Outcome drop_unused_outputs(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, about::kOutputs)) return Outcome::no_match;
  return rw.replace(node, rw.emit_like(node, operands_of(node)));
}

// With that many zeros after the last index of its second axis.
Tensor with_more_channels(const Tensor& weights, std::int64_t added) {
  Ints shape = weights.shape();
  const std::uint64_t row = weights.byte_size() / shape[0];
  const std::string zeros(row / shape[1] * added, '\0');
  std::string bytes;
  std::string scratch;
  for (std::int64_t i = 0; i < shape[0]; ++i) bytes.append(weights.view(i * row, row, scratch)).append(zeros);
  shape[1] += added;
  return {weights.dtype(), std::move(shape), std::move(bytes)};
}

Outcome pad_conv_channels(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, about::kChannels)) return Outcome::no_match;
  const Shape& shape = *node.input(1).shape();
  const std::int64_t added = 4 - *shape[1].constant() % 4;
  Ints pads(2 * shape.size());
  pads[shape.size() + 1] = added;
  const auto padded = [&](const Value& x) {
    return rw.opset() < 11 ? &rw.emit(Op::Pad, {&x}, {{"pads", pads}})
                           : &rw.emit(Op::Pad, {&x, &rw.list(pads, "pads")});
  };
  const Tensor* weights = node.input(1).constant();
  Operands operands = with_operand(node, 0, padded(node.input(0)));
  operands[1] = weights != nullptr && weights->count() > 0
                    ? &rw.constant(with_more_channels(*weights, added), "weights")
                    : padded(node.input(1));
  return rw.replace(node, rw.emit_like(node, operands));
}

// The order was unspecified.
Outcome sort_top_k(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, "sorted")) return Outcome::no_match;
  const Node& sorted = rw.emit_node(Op::TopK, operands_of(node),
                                    {{"axis", node.integer("axis", -1)}, {"largest", node.integer("largest", 1)}}, 2);
  return rw.replace(node, Operands{&sorted.output(0), &sorted.output(1)});
}

Outcome drop_default_reduction(const Node& node, Rewriter& rw) {
  if (node.text("reduction", "") != "none" || !rw.violates(node, "reduction")) return Outcome::no_match;
  return rw.replace(node, rw.emit_like(node, operands_of(node), {}, "reduction"));
}

// Some importers misread an attribute that is given, and others assume another default for one that is not.
Outcome restate_default(const Node& node, Rewriter& rw) {
  for (const Schema::AttributeSpec& spec : node.schema->attributes) {
    const Attribute* given = node.attribute(spec.name);
    if (!spec.fallback || (given != nullptr && !node.schema->is_default(*given)) || !rw.violates(node, spec.name))
      continue;
    const Value& result = given != nullptr ? rw.emit_like(node, operands_of(node), {}, spec.name)
                                           : rw.emit_like(node, operands_of(node), {*spec.fallback});
    if (!rw.violates(*result.producer(), spec.name)) return rw.replace(node, result);
  }
  return Outcome::no_match;
}

std::optional<Ints> constant_pads(const Node& node) { return pads_of(node) ? to_ints(*pads_of(node)) : std::nullopt; }

Outcome spell_out_pad_axes(const Node& node, Rewriter& rw) {
  if (node.optional_input(3) == nullptr || !rw.violates(node, about::kInput)) return Outcome::no_match;
  const std::optional<Ints> pads = constant_pads(node);
  return pads ? rw.replace(node, emit_pad_like(rw, node, node.input(0), *pads))
              : rw.decline("the pads are not constant");
}

// Along each axis: the end, the whole, the beginning.
Outcome expand_wrap_pad(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, "mode")) return Outcome::no_match;
  const std::optional<Ints> pads = constant_pads(node);
  if (!pads) return rw.decline("the pads are not constant");
  const Value* x = &node.input(0);
  const std::int64_t rank = *x->rank();
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t before = (*pads)[axis];
    const std::int64_t after = (*pads)[axis + rank];
    if (std::min(before, after) < 0 ||
        !provably_at_most(std::max(before, after), max((*node.input(0).shape())[axis], 1)))
      return rw.decline("a pad may wrap more than once");
    Operands parts{x};
    if (before > 0) parts.insert(parts.begin(), &emit_slice(rw, *x, {{axis, -before, INT64_MAX}}));
    if (after > 0) parts.push_back(&emit_slice(rw, *x, {{axis, 0, after}}));
    if (parts.size() > 1) x = &rw.emit(Op::Concat, parts, {{"axis", axis}});
  }
  return rw.replace(node, *x);
}

Outcome separate_conv_bias(const Node& node, Rewriter& rw) {
  const Value* bias = node.optional_input(2);
  const std::optional<std::int64_t> rank = node.output().rank();
  if (bias == nullptr || bias->stored || !rank || *rank < 3 || !rw.violates(node, about::kInput))
    return Outcome::no_match;
  Ints spatial = all_axes(*rank - 1);
  spatial.erase(spatial.begin());
  return rw.replace(node, rw.emit(Op::Add, {&rw.emit_like(node, {&node.input(0), &node.input(1)}),
                                            &emit_with_axes(rw, Op::Unsqueeze, *bias, spatial)}));
}

Outcome clip_to_max_min(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, about::kInput)) return Outcome::no_match;
  if (!node.attributes.empty()) return rw.decline("its bounds are attributes");
  const Value* x = &node.input(0);
  if (const Value* low = node.optional_input(1)) x = &rw.emit(Op::Max, {x, low});
  if (const Value* high = node.optional_input(2)) x = &rw.emit(Op::Min, {x, high});
  return rw.replace(node, *x);
}

Outcome cast_exponent(const Node& node, Rewriter& rw) {
  const DType dtype = node.input(0).dtype();
  if (!is_float(dtype) || !is_integer(node.input(1).dtype()) || rw.constraints() == nullptr ||
      rw.constraints()->violations(node).empty())
    return Outcome::no_match;
  if (!fits(range_of(node.input(1)), dtype)) return rw.decline("the exponent may not fit the float type");
  return rw.replace(node, rw.emit(Op::Pow, {&node.input(0), &emit_cast(rw, node.input(1), dtype)}));
}

// With lower-case labels, an explicit result and no ellipsis. Empty if that cannot be done.
std::string plain_equation(const Node& node) {
  const Equation equation = equation_of(node);
  const std::vector<std::string>& terms = equation.operands;
  if (terms.size() != node.inputs().size()) return {};
  // The dims under the ellipses must be the same ones, since plain labels do not broadcast.
  std::optional<Shape> hidden;
  for (size_t slot = 0; slot < terms.size(); ++slot) {
    const size_t dots = terms[slot].find("...");
    if (dots == std::string::npos) continue;
    const std::int64_t count = node.input(slot).rank().value_or(-1) - (std::ssize(terms[slot]) - 3);
    if (count < 0) return {};
    const auto first = node.input(slot).shape()->begin() + static_cast<std::ptrdiff_t>(dots);
    if (hidden && *hidden != Shape(first, first + count)) return {};
    hidden = Shape(first, first + count);
  }

  std::string labels;  // the old ones, in the order of their new ones
  const size_t first_label = hidden.value_or(Shape()).size();
  std::string plain;
  const std::string whole = join(terms, ",") + "->" + equation.result;
  for (size_t i = 0; i < whole.size(); ++i) {
    if (whole[i] == '.') {
      for (size_t axis = 0; axis < first_label; ++axis) plain += static_cast<char>('a' + axis);
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(whole[i])) != 0) {
      if (labels.find(whole[i]) == std::string::npos) labels += whole[i];
      plain += static_cast<char>('a' + first_label + labels.find(whole[i]));
    } else {
      plain += whole[i];
    }
  }
  return first_label + labels.size() <= 26 ? plain : "";
}

Outcome relabel_einsum(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, "equation")) return Outcome::no_match;
  const std::string equation = plain_equation(node);
  if (equation.empty()) return rw.decline("an ellipsis broadcasts, or its rank is unknown");
  return rw.replace(node, rw.emit_like(node, operands_of(node), {{"equation", equation}}));
}

std::optional<Tensor> dense_form(const SparseTensor& sparse) {
  constexpr std::uint64_t kMostElements = 1 << 24;
  const auto& [values, indices, shape, extra] = sparse;
  const std::uint64_t width = byte_width(values.tensor.dtype());
  const std::uint64_t count = element_count(shape).value_or(UINT64_MAX);
  const size_t coordinates = indices.tensor.rank() == 2 ? shape.size() : 1;
  if (width == 0 || count > kMostElements || indices.tensor.dtype() != DType::int64 ||
      indices.tensor.count() != values.tensor.count() * coordinates)
    return std::nullopt;

  const Ints positions = indices.tensor.ints();
  const std::string given = values.tensor.bytes();
  std::string bytes(count * width, '\0');
  for (size_t i = 0; i < values.tensor.count(); ++i) {
    std::uint64_t position = 0;
    for (size_t axis = 0; axis < coordinates; ++axis)
      position = position * (axis > 0 ? shape[axis] : 0) + positions[i * coordinates + axis];
    if (position >= count) return std::nullopt;
    bytes.replace(position * width, width, given, i * width, width);
  }
  return Tensor(values.tensor.dtype(), shape, std::move(bytes));
}

Outcome densify_constant(const Node& node, Rewriter& rw) {
  const Attribute* attribute = node.op == Op::Constant ? node.attribute("sparse_value") : nullptr;
  const auto weight = std::ranges::find_if(
      node.inputs(), [](const Value* input) { return input != nullptr && input->sparse && !input->is_input(); });
  if ((attribute == nullptr && weight == node.inputs().end()) || !rw.violates(node, "sparse_value"))
    return Outcome::no_match;
  std::optional<Tensor> dense =
      dense_form(attribute != nullptr ? attribute->sparse_tensors.front() : *(*weight)->sparse);
  if (!dense) return Outcome::no_match;
  return rw.replace_values({attribute != nullptr ? &node.output() : *weight}, {&rw.constant(std::move(*dense))});
}

// As many in each group as leaves no more groups than the limit.
size_t group_size(const Rewriter& rw, const Node& node, size_t operands) {
  const std::vector<Violation> violations = rw.constraints()->violations(node);
  const size_t most = std::ranges::find(violations, about::kOperandCount, &Violation::about)->most_operands;
  return std::max(most, (operands + most - 1) / most);
}

Outcome concat_to_tree(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, about::kOperandCount)) return Outcome::no_match;
  const Operands inputs = operands_of(node);
  Operands groups;
  for (size_t first = 0, size = group_size(rw, node, inputs.size()); first < inputs.size(); first += size) {
    const auto group = std::span(inputs).subspan(first, std::min(size, inputs.size() - first));
    groups.push_back(group.size() == 1 ? group.front() : &rw.emit_like(node, {group.begin(), group.end()}));
  }
  return rw.replace(node, rw.emit_like(node, groups));
}

Outcome split_to_tree(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, about::kOperandCount)) return Outcome::no_match;
  const std::optional<Ints> sizes = split_sizes(node) ? to_ints(*split_sizes(node)) : std::nullopt;
  if (!sizes) return rw.decline("the sizes of the pieces are not constant");
  std::vector<Ints> groups;
  Ints totals;
  const size_t size = group_size(rw, node, sizes->size());
  for (size_t i = 0; i < sizes->size(); ++i) {
    if (i % size == 0) {
      groups.emplace_back();
      totals.push_back(0);
    }
    groups.back().push_back((*sizes)[i]);
    const std::optional<std::int64_t> total = checked_add(totals.back(), (*sizes)[i]);
    if (!total) return Outcome::no_match;
    totals.back() = *total;
  }
  const std::int64_t axis = node.integer("axis", 0);
  const Node& outer = emit_split(rw, node.input(0), axis, totals);
  Operands pieces;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].size() == 1) {
      pieces.push_back(&outer.output(i));
      continue;
    }
    const Values parts = emit_split(rw, outer.output(i), axis, groups[i]).outputs();
    pieces.insert(pieces.end(), parts.begin(), parts.end());
  }
  return rw.replace(node, pieces);
}

}  // namespace

Rule sort_top_k_rule() {
  return {legalizing("sort-top-k", "a TopK whose order was left open sorts"), {Op::TopK}, sort_top_k};
}

std::vector<Rule> operand_rules() {
  return {
      {legalizing("drop-unused-outputs", "optional outputs that nothing reads go"),
       {Op::LayerNormalization, Op::MaxPool, Op::Attention},
       drop_unused_outputs},
      sort_top_k_rule(),
      {legalizing("drop-default-reduction", "reduction = \"none\" goes from a ScatterND"),
       {Op::ScatterND},
       drop_default_reduction},
      {legalizing("restate-default", "a default is left out, or written out, for a target that would misread it"),
       {Op::GridSample, Op::QuantizeLinear, Op::DequantizeLinear},
       restate_default},
      {legalizing("expand-wrap-pad", "a Pad that wraps becomes Slices and Concats"), {Op::Pad}, expand_wrap_pad},
      {legalizing("spell-out-pad-axes", "the axes of a Pad become pads for every axis"), {Op::Pad}, spell_out_pad_axes},
      {legalizing("separate-conv-bias", "a bias that is computed becomes an Add", Fidelity::rounding),
       {Op::Conv, Op::ConvTranspose},
       separate_conv_bias},
      {legalizing("pad-conv-channels", "a Conv gets input channels of zeros, up to a multiple of 4",
                  Fidelity::rounding),
       {Op::Conv},
       pad_conv_channels},
      {legalizing("clip-to-max-min", "a Clip with computed bounds becomes a Max and a Min"),
       {Op::Clip},
       clip_to_max_min},
      {legalizing("cast-exponent", "an integer exponent gets the type of its base", Fidelity::rounding),
       {Op::Pow},
       cast_exponent},
      {legalizing("relabel-einsum", "an Einsum gets lower-case labels and loses its ellipsis"),
       {Op::Einsum},
       relabel_einsum},
      {legalizing("densify-constant", "a sparse Constant or initializer becomes a dense one"), every_op(),
       densify_constant},
      {legalizing("concat-to-tree", "a Concat of more than 7 operands becomes a tree of them"),
       {Op::Concat},
       concat_to_tree},
      {legalizing("split-to-tree", "a Split into more than 7 pieces becomes a tree of them"),
       {Op::Split},
       split_to_tree},
  };
}

}  // namespace onnxsmith
