// The conversions work on bit patterns, so that they round alike on every target.

#include "tensor/float_kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/float_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxsmith::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kBlock = 1024;
using Words = hn::CappedTag<std::int32_t, 16>;
using Floats = hn::Rebind<float, Words>;
using Halves = hn::Rebind<std::uint16_t, Words>;
using Bits = hn::Vec<Words>;

HWY_INLINE Bits bits(std::int32_t pattern) { return hn::Set(Words(), pattern); }
HWY_INLINE Bits magnitude_of(Bits x) { return hn::And(x, bits(0x7fffffff)); }
HWY_INLINE Bits half_sign_of(Bits x) { return hn::And(hn::ShiftRight<16>(x), bits(0x8000)); }

HWY_INLINE Bits to_float16(Bits x) {
  const Bits magnitude = magnitude_of(x);
  const Bits capped = hn::Min(magnitude, bits(0x47800000));
  // Rebiases the exponent, and adds just under half a step, or half a step where the result would be odd.
  const Bits odd = hn::And(hn::ShiftRight<13>(capped), bits(1));
  const Bits normal = hn::ShiftRight<13>(hn::Add(hn::Add(capped, bits(0xfff - (112 << 23))), odd));
  // Adding 0.5 leaves a subnormal's rounded digits in the lowest bits.
  const Bits subnormal =
      hn::Sub(hn::BitCast(Words(), hn::Add(hn::BitCast(Floats(), capped), hn::Set(Floats(), 0.5F))), bits(0x3f000000));
  const Bits number = hn::IfThenElse(hn::Lt(capped, bits(113 << 23)), subnormal, normal);
  return hn::Or(half_sign_of(x), hn::IfThenElse(hn::Gt(magnitude, bits(0x7f800000)), bits(0x7e00), number));
}

HWY_INLINE Bits to_bfloat16(Bits x) {
  const Bits magnitude = magnitude_of(x);
  const Bits capped = hn::Min(magnitude, bits(0x7f800000));
  const Bits number =
      hn::ShiftRight<16>(hn::Add(hn::Add(capped, bits(0x7fff)), hn::And(hn::ShiftRight<16>(capped), bits(1))));
  return hn::Or(half_sign_of(x), hn::IfThenElse(hn::Gt(magnitude, bits(0x7f800000)), bits(0x7fc0), number));
}

HWY_INLINE Bits from_float16(Bits x) {
  const Bits magnitude = hn::And(x, bits(0x7fff));
  const Bits rebias = hn::IfThenElse(hn::Lt(magnitude, bits(0x7c00)), bits(112 << 23), bits(224 << 23));
  const Bits subnormal = hn::BitCast(Words(), hn::Mul(hn::ConvertTo(Floats(), magnitude), hn::Set(Floats(), 0x1p-24F)));
  const Bits number =
      hn::IfThenElse(hn::Lt(magnitude, bits(0x400)), subnormal, hn::Add(hn::ShiftLeft<13>(magnitude), rebias));
  return hn::Or(hn::ShiftLeft<16>(hn::And(x, bits(0x8000))), number);
}

// Each works through aligned blocks that stay in the first-level cache, which also deals with the tail.

void narrow(bool is_bfloat, const char* source, size_t count, char* target) {
  HWY_ALIGN std::array<std::int32_t, kBlock> wide{};
  HWY_ALIGN std::array<std::uint16_t, kBlock> narrowed{};
  for (size_t done = 0; done < count; done += kBlock) {
    const size_t size = std::min(kBlock, count - done);
    std::memcpy(wide.data(), source + 4 * done, 4 * size);
    for (size_t i = 0; i < size; i += hn::Lanes(Words())) {
      const Bits x = hn::Load(Words(), &wide[i]);
      hn::Store(hn::DemoteTo(Halves(), is_bfloat ? to_bfloat16(x) : to_float16(x)), Halves(), &narrowed[i]);
    }
    std::memcpy(target + 2 * done, narrowed.data(), 2 * size);
  }
}

void widen(bool is_bfloat, const char* source, size_t count, char* target) {
  HWY_ALIGN std::array<std::uint16_t, kBlock> narrowed{};
  HWY_ALIGN std::array<std::int32_t, kBlock> wide{};
  for (size_t done = 0; done < count; done += kBlock) {
    const size_t size = std::min(kBlock, count - done);
    std::memcpy(narrowed.data(), source + 2 * done, 2 * size);
    for (size_t i = 0; i < size; i += hn::Lanes(Words())) {
      const Bits x = hn::PromoteTo(Words(), hn::Load(Halves(), &narrowed[i]));
      hn::Store(is_bfloat ? hn::ShiftLeft<16>(x) : from_float16(x), Words(), &wide[i]);
    }
    std::memcpy(target + 4 * done, wide.data(), 4 * size);
  }
}

std::int32_t largest_pattern(const char* source, size_t count) {
  HWY_ALIGN std::array<std::int32_t, kBlock> wide{};
  Bits largest = bits(0);
  for (size_t done = 0; done < count; done += kBlock) {
    const size_t size = std::min(kBlock, count - done);
    std::memcpy(wide.data(), source + 4 * done, 4 * size);
    for (size_t i = 0; i < size; i += hn::Lanes(Words())) {
      const Bits magnitude = magnitude_of(hn::Load(Words(), &wide[i]));
      largest = hn::Max(largest, hn::IfThenElseZero(hn::Lt(magnitude, bits(0x7f800000)), magnitude));
    }
  }
  return hn::GetLane(hn::MaxOfLanes(Words(), largest));
}

// Returns the largest finite pattern of the source.
std::int32_t round_through(DType type, const float* source, size_t count, float* target) {
  Bits largest = bits(0);
  const auto rounded = [&](hn::Vec<Floats> numbers) HWY_ATTR {
    const Bits x = hn::BitCast(Words(), numbers);
    const Bits magnitude = magnitude_of(x);
    largest = hn::Max(largest, hn::IfThenElseZero(hn::Lt(magnitude, bits(0x7f800000)), magnitude));
    return hn::BitCast(Floats(), type == DType::float16    ? from_float16(to_float16(x))
                                 : type == DType::bfloat16 ? hn::ShiftLeft<16>(to_bfloat16(x))
                                                           : x);
  };
  const size_t lanes = hn::Lanes(Floats());
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(rounded(hn::LoadU(Floats(), source + i)), Floats(), target + i);
  HWY_ALIGN std::array<float, 16> tail{};
  std::copy(source + i, source + count, tail.begin());
  hn::Store(rounded(hn::Load(Floats(), tail.data())), Floats(), tail.data());
  std::copy_n(tail.begin(), count - i, target + i);
  return hn::GetLane(hn::MaxOfLanes(Words(), largest));
}

void scale(const char* source, size_t count, double factor, char* target) {
  size_t done = 0;
  // Without vectors, older releases of Highway turn infinity into the largest float.
#if HWY_HAVE_FLOAT64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  const hn::ScalableTag<double> doubles;
  const hn::Rebind<float, decltype(doubles)> floats;
  const hn::Repartition<std::uint8_t, decltype(floats)> bytes;
  for (; done + hn::Lanes(doubles) <= count; done += hn::Lanes(doubles)) {
    const auto x = hn::BitCast(floats, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(source) + 4 * done));
    const auto product = hn::DemoteTo(floats, hn::Mul(hn::PromoteTo(doubles, x), hn::Set(doubles, factor)));
    hn::StoreU(hn::BitCast(bytes, product), bytes, reinterpret_cast<std::uint8_t*>(target) + 4 * done);
  }
#endif
  for (; done < count; ++done) {
    float number = 0;
    std::memcpy(&number, source + 4 * done, 4);
    number = static_cast<float>(number * factor);
    std::memcpy(target + 4 * done, &number, 4);
  }
}

}  // namespace onnxsmith::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxsmith {

HWY_EXPORT(narrow);
HWY_EXPORT(widen);
HWY_EXPORT(largest_pattern);
HWY_EXPORT(round_through);
HWY_EXPORT(scale);

void scale_floats(const char* source, size_t count, double factor, char* target) {
  HWY_DYNAMIC_DISPATCH(scale)(source, count, factor, target);
}

void narrow_floats(DType half, const char* source, size_t count, char* target) {
  HWY_DYNAMIC_DISPATCH(narrow)(half == DType::bfloat16, source, count, target);
}

void widen_floats(DType half, const char* source, size_t count, char* target) {
  HWY_DYNAMIC_DISPATCH(widen)(half == DType::bfloat16, source, count, target);
}

float round_floats(DType type, const float* source, size_t count, float* target) {
  return std::bit_cast<float>(HWY_DYNAMIC_DISPATCH(round_through)(type, source, count, target));
}

float largest_magnitude(const char* source, size_t count) {
  return std::bit_cast<float>(HWY_DYNAMIC_DISPATCH(largest_pattern)(source, count));
}

}  // namespace onnxsmith
#endif
