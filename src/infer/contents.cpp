// Follows sizes through the operators that move them about. element_arithmetic.h does the computing.

#include "infer/contents.h"

#include <algorithm>
#include <bit>

#include "infer/element_arithmetic.h"
#include "ir/polynomial.h"
#include "ops/constant.h"
#include "ops/operands.h"
#include "ops/strided_view.h"
#include "ops/traits.h"

namespace onnxsmith {
namespace {

using Items = std::vector<Fraction>;

std::optional<Ints> small_shape(const Value& value) {
  std::optional<Ints> shape = static_shape(value);
  return shape && *element_count(*shape) <= Contents::kMostItems ? shape : std::nullopt;
}

// An input's elements, each perhaps unknown; nothing if it is not small.
std::optional<Items> items_of(const Value& value) {
  const std::optional<Ints> shape = small_shape(value);
  if (!shape) return std::nullopt;
  Items items(*element_count(*shape));
  const Contents* contents = contents_of(value);
  for (size_t i = 0; contents != nullptr && i < items.size(); ++i)
    items[i] = {contents->items[i], contents->denominator};
  return items;
}

Items whole_numbers(const Shape& dims) {
  Items items;
  for (const Dim& dim : dims) items.push_back({dim});
  return items;
}

std::optional<Items> viewed(const Value& input, const std::optional<Strides>& view) {
  const std::optional<Items> source = view ? items_of(input) : std::nullopt;
  if (!source) return std::nullopt;
  Items items(*element_count(view->shape));
  for (size_t i = 0; i < items.size(); ++i) items[i] = (*source)[view->position(static_cast<std::int64_t>(i))];
  return items;
}

std::optional<Items> concatenated(const Node& node, const Ints& shape) {
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  if (!axis) return std::nullopt;
  Items items;
  const auto rows = static_cast<std::int64_t>(*element_count(std::span(shape).first(*axis)));
  for (std::int64_t row = 0; row < rows && *element_count(shape) > 0; ++row) {
    for (const Value* input : node.inputs()) {
      const std::optional<Items> part = items_of(*input);
      if (!part) return std::nullopt;
      const std::int64_t width = std::ssize(*part) / rows;
      items.insert(items.end(), part->begin() + row * width, part->begin() + (row + 1) * width);
    }
  }
  return items;
}

std::optional<Items> gathered(const Node& node) {
  const std::optional<Items> source = node.input(0).rank() == 1 ? items_of(node.input(0)) : std::nullopt;
  const std::optional<Ints> indices = source ? ints_in(&node.input(1)) : std::nullopt;
  if (!indices) return viewed(node.input(0), strided_view(node, 0));
  Items items;
  for (const std::int64_t index : *indices) {
    const std::optional<std::int64_t> position = normal_axis(index, std::ssize(*source));
    items.push_back(position ? (*source)[*position] : Fraction());
  }
  return items;
}

std::optional<Items> computed(const Node& node, const Ints& shape) {
  std::vector<Items> inputs;
  for (const Value* input : std::span(node.inputs()).first(node.op == Op::CastLike ? 1 : node.inputs().size())) {
    const std::optional<Ints> from = input != nullptr ? small_shape(*input) : std::nullopt;
    std::optional<Items> items = from ? viewed(*input, Strides::row_major(*from).broadcast_to(shape)) : std::nullopt;
    if (!items && input != nullptr) return std::nullopt;
    inputs.push_back(items ? std::move(*items) : Items(*element_count(shape)));
  }
  Items items(*element_count(shape));
  Items operands(inputs.size());
  for (size_t i = 0; i < items.size(); ++i) {
    for (size_t slot = 0; slot < inputs.size(); ++slot) operands[slot] = inputs[slot][i];
    items[i] = compute_element(node, operands);
  }
  return items;
}

std::optional<Items> reduced(const Node& node, const Ints& shape) {
  const std::optional<Items> source = items_of(node.input(0));
  if (!source || source->empty() || element_count(shape) != 1) return std::nullopt;
  return Items{reduce_elements(node.op, *source)};
}

std::optional<Items> filled(const Node& node, size_t count) {
  const Tensor fill = fill_of(node);
  if (fill.count() != 1 || !is_integer_or_bool(fill.dtype())) return std::nullopt;
  return Items(count, {fill.ints().front()});
}

std::optional<Items> counted_up(const Node& node, size_t count) {
  const std::optional<Shape> start = dims_in(&node.input(0));
  const std::optional<Shape> step = dims_in(&node.input(2));
  if (!start || !step || start->size() != 1 || step->size() != 1) return std::nullopt;
  Items items(count);
  for (size_t i = 0; i < count; ++i) items[i] = {start->front() + step->front() * static_cast<std::int64_t>(i)};
  return items;
}

std::optional<Items> evaluate(const Node& node, size_t output, const Ints& shape) {
  if (node.op == Op::Shape || node.op == Op::Size) {
    const std::optional<Shape> dims = dims_given_by_shape(node);
    return dims ? std::optional(whole_numbers(node.op == Op::Size ? Shape{product(*dims)} : *dims)) : std::nullopt;
  }
  if (std::ranges::none_of(node.inputs(),
                           [](const Value* input) { return input != nullptr && contents_of(*input) != nullptr; }))
    return std::nullopt;
  switch (node.op) {
    case Op::Concat: return concatenated(node, shape);
    case Op::Gather: return gathered(node);
    case Op::ConstantOfShape: return filled(node, *element_count(shape));
    case Op::Range: return counted_up(node, *element_count(shape));
    default: break;
  }
  if (is_reduction(node.op)) return reduced(node, shape);
  if (is_broadcasting(node.op) || (is_unary(node.op) && node.op != Op::Identity) || node.op == Op::CastLike)
    return computed(node, shape);
  // A Loop may omit its first input.
  return node.optional_input(0) != nullptr ? viewed(node.input(0), strided_view(node, output)) : std::nullopt;
}

// float32 has 24 binary digits. A size may take 20 of them, which leaves 4 for its factor; powers of two are free,
// unless an inexact division follows, whose quotient needs digits behind the point.
bool keeps_few_digits(Dim dim, std::int64_t denominator) {
  constexpr std::int64_t kLargestFactor = 16;
  if (dim.polynomial() == nullptr) return true;
  const bool divides_exactly = std::has_single_bit(static_cast<std::uint64_t>(denominator));
  while (divides_exactly && exact_div(dim, 2).is_known()) dim = exact_div(dim, 2);
  return std::ranges::all_of(dim.polynomial()->terms, [](const Term& term) {
    return term.factors.empty() || std::abs(term.coefficient) <= kLargestFactor;
  });
}

// Forgets what the type cannot hold. An expression is taken to fit int32 and float32: see docs/rewrites.md.
Dim as_stored(const Dim& item, DType dtype) {
  const std::optional<std::int64_t> number = item.constant();
  if (is_float(dtype))
    return number && !(std::abs(static_cast<double>(*number)) < Contents::kExactInFloat) ? Dim() : item;
  if (number) return holds_integer(dtype, *number) ? item : Dim();
  return dtype == DType::int64 || (dtype == DType::int32 && has_modest_numbers(item)) ? item : Dim();
}

}  // namespace

std::shared_ptr<const Contents> infer_contents(const Node& node, size_t output) {
  const DType dtype = node.output(output).dtype();
  const bool is_followed =
      dtype == DType::float32 || dtype == DType::float64 || (is_integer_or_bool(dtype) && dtype != DType::uint64);
  const std::optional<Ints> shape =
      is_followed && node.op != Op::Other ? small_shape(node.output(output)) : std::nullopt;
  const std::optional<Items> items = shape ? evaluate(node, output, *shape) : std::nullopt;
  if (!items || items->size() != element_count(*shape)) return nullptr;

  Contents contents;
  for (const Fraction& item : *items) contents.denominator = std::max(contents.denominator, item.denominator);
  for (const Fraction& item : *items) {
    const bool fits = item.denominator == contents.denominator ||
                      std::has_single_bit(static_cast<std::uint64_t>(contents.denominator));
    const Dim scaled = fits && contents.denominator % item.denominator == 0
                           ? item.numerator * (contents.denominator / item.denominator)
                           : Dim();
    const bool may_round =
        is_float(dtype) &&
        (!has_modest_numbers(scaled) || (dtype == DType::float32 && !keeps_few_digits(scaled, contents.denominator)));
    contents.items.push_back(may_round ? Dim() : as_stored(scaled, dtype));
  }
  if (!items->empty() && std::ranges::none_of(contents.items, &Dim::is_known)) return nullptr;
  return std::make_shared<const Contents>(std::move(contents));
}

}  // namespace onnxsmith
