#include "verify/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.h"
#include "tensor/identity.h"
#include "tensor/recipes.h"

namespace onnxsmith {
namespace {

Difference mismatch(std::string where) { return {INFINITY, std::move(where)}; }

template <class Element>
std::string element_text(const Ints& shape, size_t index, const Element& expected, const Element& actual) {
  Ints position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    position[axis] = static_cast<std::int64_t>(index % shape[axis]);
  return fmt::format("{}: expected {}, got {}", format_dims(position), expected, actual);
}

template <class Number>
Difference compare_floats(const Ints& shape, const std::vector<Number>& wanted, const std::vector<Number>& got,
                          double least_scale) {
  const auto at = [&](size_t i) { return describe_element(shape, i, wanted[i], got[i]); };
  double scale = least_scale;
  double largest = 0;
  size_t worst = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!std::isfinite(wanted[i]) || !std::isfinite(got[i])) {
      if (wanted[i] != got[i] && !(std::isnan(wanted[i]) && std::isnan(got[i]))) return mismatch(at(i));
      continue;
    }
    scale = std::max<double>(scale, std::abs(wanted[i]));
    const double gap = std::abs(static_cast<double>(wanted[i]) - got[i]);
    if (gap > largest) {
      largest = gap;
      worst = i;
    }
  }
  // Against all zeros, the difference itself is the only measure.
  return {scale > 0 ? largest / scale : largest, at(worst)};
}

Difference compare_tensors(const Tensor& expected, const Tensor& actual, double least_scale) {
  if (identical(expected, actual)) return {};
  if (is_float(expected.dtype())) {
    return with_numbers(
        [&](const auto& wanted, const auto& got) { return compare_floats(expected.shape(), wanted, got, least_scale); },
        expected, actual);
  }
  if (!is_integer_or_bool(expected.dtype())) return mismatch("the elements differ");
  const Ints wanted = expected.ints();
  const Ints got = actual.ints();
  const auto [first, second] = std::ranges::mismatch(wanted, got);
  return first == wanted.end() ? Difference()
                               : mismatch(element_text(expected.shape(), first - wanted.begin(), *first, *second));
}

}  // namespace

std::vector<float> floats_in(const Tensor& tensor) {
  std::vector<float> numbers(tensor.count());
  size_t done = 0;
  tensor.for_each_chunk([&](std::string_view chunk) {
    std::memcpy(numbers.data() + done, chunk.data(), chunk.size());
    done += chunk.size() / sizeof(float);
  });
  return numbers;
}

std::string describe_element(const Ints& shape, size_t index, double expected, double actual) {
  return element_text(shape, index, fmt::format("{:.7g}", expected), fmt::format("{:.7g}", actual));
}

double share_beyond(const RuntimeValue& expected, const RuntimeValue& actual, double tolerance) {
  const double error = compare(expected, actual).error;
  if (error <= tolerance) return 0;
  if (!is_arithmetic(expected.tensor.dtype()) || compare_layout(expected, actual, true).error > 0) return 1;
  const std::vector<double> wanted = expected.tensor.doubles();
  const std::vector<double> got = actual.tensor.doubles();
  double allowed = 0;
  for (const double number : wanted) {
    if (is_float(expected.tensor.dtype()) && std::isfinite(number))
      allowed = std::max(allowed, tolerance * std::abs(number));
  }
  double count = 0;
  for (size_t i = 0; i < wanted.size(); ++i)
    count += wanted[i] == got[i] || std::abs(wanted[i] - got[i]) <= allowed ? 0 : 1;
  return count / static_cast<double>(wanted.size());
}

RuntimeValue in_type_of(DType dtype, RuntimeValue data) {
  if (is_arithmetic(dtype) && is_arithmetic(data.tensor.dtype()) && dtype != data.tensor.dtype())
    data.tensor = cast_elements(data.tensor, dtype).value_or(data.tensor);
  return data;
}

Difference compare_layout(const RuntimeValue& expected, const RuntimeValue& actual, bool with_sizes) {
  if (expected.kind != actual.kind) return mismatch("the kinds of value differ");
  if (with_sizes && expected.items.size() != actual.items.size()) {
    return mismatch(fmt::format("expected {}, got {}", counted(expected.items.size(), "item"), actual.items.size()));
  }
  const Tensor& a = expected.tensor;
  const Tensor& b = actual.tensor;
  if (a.dtype() == b.dtype() && (with_sizes ? a.shape() == b.shape() : a.rank() == b.rank())) return {};
  return mismatch(fmt::format("expected {}{}, got {}{}", name_of(a.dtype()), format_dims(a.shape()), name_of(b.dtype()),
                              format_dims(b.shape())));
}

Difference compare(const RuntimeValue& expected, const RuntimeValue& actual, double least_scale) {
  Difference worst = compare_layout(expected, actual, true);
  if (worst.error > 0) return worst;
  if (expected.kind == RuntimeValue::Kind::tensor) return compare_tensors(expected.tensor, actual.tensor, least_scale);
  for (size_t i = 0; i < expected.items.size(); ++i) {
    const Difference difference = compare(expected.items[i], actual.items[i], least_scale);
    if (difference.error > worst.error) worst = {difference.error, fmt::format("item {}, {}", i, difference.where)};
  }
  return worst;
}

}  // namespace onnxsmith
