#include "tensor/dtype.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

namespace onnxsmith {
namespace {

struct Traits {
  std::string_view name;
  int bits;
};

constexpr std::array<Traits, kDTypeCount> kTraits{{
    {"undefined", 0},      {"float", 32},    {"uint8", 8},        {"int8", 8},           {"uint16", 16},
    {"int16", 16},         {"int32", 32},    {"int64", 64},       {"string", 0},         {"bool", 8},
    {"float16", 16},       {"double", 64},   {"uint32", 32},      {"uint64", 64},        {"complex64", 64},
    {"complex128", 128},   {"bfloat16", 16}, {"float8e4m3fn", 8}, {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
    {"float8e5m2fnuz", 8}, {"uint4", 4},     {"int4", 4},         {"float4e2m1", 4},     {"float8e8m0", 8},
    {"uint2", 2},          {"int2", 2},      {"float6e2m3", 6},   {"float6e3m2", 6},
}};

struct HalfLayout {
  explicit HalfLayout(DType dtype)
      : fraction_bits(dtype == DType::float16 ? 10 : 7),
        bias(dtype == DType::float16 ? 15 : 127),
        infinity((2 * bias + 1) << fraction_bits) {}

  int fraction_bits;
  int bias;
  int infinity;
};

}  // namespace

DType dtype_from_code(std::int64_t code) {
  return code > 0 && code < kDTypeCount ? static_cast<DType>(code) : DType::undefined;
}

DType dtype_from_name(std::string_view name) {
  return dtype_from_code(std::ranges::find(kTraits, name, &Traits::name) - kTraits.begin());
}

std::string_view name_of(DType dtype) { return kTraits[static_cast<size_t>(dtype)].name; }

int bit_width(DType dtype) { return kTraits[static_cast<size_t>(dtype)].bits; }

bool is_float(DType dtype) { return dtype == DType::float32 || dtype == DType::float64 || is_half(dtype); }

bool is_unsigned(DType dtype) {
  return dtype == DType::uint8 || dtype == DType::uint16 || dtype == DType::uint32 || dtype == DType::uint64;
}

bool is_integer(DType dtype) {
  return dtype == DType::int64 || dtype == DType::int32 || dtype == DType::int16 || dtype == DType::int8 ||
         is_unsigned(dtype);
}

int significant_bits(DType dtype) {
  switch (dtype) {
    case DType::boolean: return 1;
    case DType::bfloat16: return 8;
    case DType::float16: return 11;
    case DType::float32: return 24;
    case DType::float64: return 53;
    default: return bit_width(dtype) - (is_unsigned(dtype) ? 0 : 1);
  }
}

bool holds_integer(DType dtype, std::int64_t number) {
  if (dtype == DType::boolean) return number == 0 || number == 1;
  const int bits = bit_width(dtype);
  if (is_unsigned(dtype)) return number >= 0 && (bits == 64 || number >> bits == 0);
  return number >> (bits - 1) == 0 || number >> (bits - 1) == -1;
}

double decode_half(DType dtype, std::uint16_t bits) {
  const HalfLayout layout(dtype);
  const int magnitude = bits & 0x7fff;
  const int exponent = magnitude >> layout.fraction_bits;
  const int fraction = magnitude - (exponent << layout.fraction_bits);
  const int significand = exponent == 0 ? fraction : fraction + (1 << layout.fraction_bits);
  double number = std::ldexp(significand, std::max(exponent, 1) - layout.bias - layout.fraction_bits);
  if (magnitude >= layout.infinity) number = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -number : number;
}

std::uint16_t encode_half(DType dtype, double number) {
  const HalfLayout layout(dtype);
  const int sign = std::signbit(number) ? 0x8000 : 0;
  if (std::isnan(number)) return sign | layout.infinity | 1 << (layout.fraction_bits - 1);
  if (std::isinf(number)) return sign | layout.infinity;
  if (number == 0) return sign;
  // The significand's leading bit, and a carry out of it, add to the exponent field.
  const int exponent = std::max(std::ilogb(number), 1 - layout.bias);
  const auto significand =
      static_cast<int>(std::nearbyint(std::ldexp(std::abs(number), layout.fraction_bits - exponent)));
  return sign | std::min(((exponent + layout.bias - 1) << layout.fraction_bits) + significand, layout.infinity);
}

double largest_finite(DType dtype) {
  if (is_half(dtype)) return decode_half(dtype, encode_half(dtype, INFINITY) - 1);
  return dtype == DType::float32 ? FLT_MAX : DBL_MAX;
}

double rounded_to(DType dtype, double number) {
  if (is_half(dtype)) return decode_half(dtype, encode_half(dtype, number));
  return dtype == DType::float32 ? static_cast<float>(number) : number;
}

}  // namespace onnxsmith
