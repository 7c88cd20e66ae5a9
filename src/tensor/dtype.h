#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace onnxsmith {

// ONNX's element types, with its codes.
enum class DType : std::int32_t {
  undefined,
  float32,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  string,
  boolean,
  float16,
  float64,
  uint32,
  uint64,
  complex64,
  complex128,
  bfloat16,
  float8e4m3fn,
  float8e4m3fnuz,
  float8e5m2,
  float8e5m2fnuz,
  uint4,
  int4,
  float4e2m1,
  float8e8m0,
  uint2,
  int2,
  float6e2m3,
  float6e3m2,
};
inline constexpr int kDTypeCount = static_cast<int>(DType::float6e3m2) + 1;

// Undefined for a code that this release does not know.
DType dtype_from_code(std::int64_t code);
DType dtype_from_name(std::string_view name);

// As ONNX's text syntax spells it.
std::string_view name_of(DType dtype);

// 0 for strings.
int bit_width(DType dtype);
// 0 for strings and for types narrower than a byte.
inline std::uint64_t byte_width(DType dtype) { return bit_width(dtype) / 8; }

// float16, bfloat16, float32 and float64: the types that ordinary arithmetic takes.
bool is_float(DType dtype);
inline bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }
// Of 8 to 64 bits.
bool is_integer(DType dtype);
bool is_unsigned(DType dtype);
inline bool is_integer_or_bool(DType dtype) { return is_integer(dtype) || dtype == DType::boolean; }
// The types whose elements Tensor can give as numbers.
inline bool is_arithmetic(DType dtype) { return is_float(dtype) || is_integer_or_bool(dtype); }

// Of an arithmetic type: the binary digits of the numbers that it holds exactly, without the sign.
int significant_bits(DType dtype);
// Whether an integer type or bool can hold the number.
bool holds_integer(DType dtype, std::int64_t number);

// Between the bit patterns of a 16-bit float type and numbers. Encoding rounds once, to nearest even.
double decode_half(DType dtype, std::uint16_t bits);
std::uint16_t encode_half(DType dtype, double number);

double largest_finite(DType dtype);
// The number as a float type stores it.
double rounded_to(DType dtype, double number);

}  // namespace onnxsmith
