#include "tensor/kernels.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxsmith::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE bool equal_run(const char* a, const char* b, size_t size) {
  const hn::ScalableTag<std::uint8_t> bytes;
  const size_t lanes = hn::Lanes(bytes);
  const auto difference = [&](size_t at) HWY_ATTR {
    return hn::Xor(hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(a + at)),
                   hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(b + at)));
  };
  size_t at = 0;
  for (; at + 2 * lanes <= size; at += 2 * lanes) {
    if (!hn::AllTrue(bytes, hn::Eq(hn::Or(difference(at), difference(at + lanes)), hn::Zero(bytes)))) return false;
  }
  return at == size || std::memcmp(a + at, b + at, size - at) == 0;
}

// Transposes a square of 16 bytes a side. Interleaving row i with row i + n/2, log2(n) times over, is a transpose.
template <class Element>
HWY_INLINE void transpose_square(const char* source, size_t source_stride, char* target, size_t target_stride) {
  constexpr size_t kSide = 16 / sizeof(Element);
#if HWY_TARGET == HWY_SCALAR || HWY_HAVE_SCALABLE || HWY_ARCH_ARM
  // These targets have no arrays of 128-bit vectors.
  for (size_t i = 0; i < kSide * kSide; ++i) {
    std::memcpy(target + i % kSide * target_stride + i / kSide * sizeof(Element),
                source + i / kSide * source_stride + i % kSide * sizeof(Element), sizeof(Element));
  }
#else
  const hn::Full128<std::uint8_t> bytes;
  const hn::Full128<Element> elements;
  std::array<hn::Vec<decltype(elements)>, kSide> rows;
#pragma GCC unroll 16
  for (size_t i = 0; i < kSide; ++i) {
    rows[i] =
        hn::BitCast(elements, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(source + i * source_stride)));
  }
#pragma GCC unroll 4
  for (size_t round = 1; round < kSide; round *= 2) {
    const auto before = rows;
#pragma GCC unroll 8
    for (size_t i = 0; i < kSide / 2; ++i) {
      rows[2 * i] = hn::InterleaveLower(elements, before[i], before[i + kSide / 2]);
      rows[2 * i + 1] = hn::InterleaveUpper(elements, before[i], before[i + kSide / 2]);
    }
  }
#pragma GCC unroll 16
  for (size_t i = 0; i < kSide; ++i) {
    hn::StoreU(hn::BitCast(bytes, rows[i]), bytes, reinterpret_cast<std::uint8_t*>(target + i * target_stride));
  }
#endif
}

template <class Element>
void transpose_tile_of(const MatrixView& source, char* target, size_t target_stride) {
  constexpr size_t kSide = 16 / sizeof(Element);
  const size_t whole_rows = source.rows / kSide * kSide;
  const size_t whole_columns = source.columns / kSide * kSide;
  const auto from = [&](size_t row, size_t column) {
    return source.data + row * source.row_stride + column * sizeof(Element);
  };
  const auto to = [&](size_t row, size_t column) { return target + column * target_stride + row * sizeof(Element); };
  for (size_t row = 0; row < whole_rows; row += kSide) {
    for (size_t column = 0; column < whole_columns; column += kSide) {
      transpose_square<Element>(from(row, column), source.row_stride, to(row, column), target_stride);
    }
  }
  for (size_t row = 0; row < source.rows; ++row) {
    for (size_t column = row < whole_rows ? whole_columns : 0; column < source.columns; ++column) {
      std::memcpy(to(row, column), from(row, column), sizeof(Element));
    }
  }
}

void transpose_tile(const MatrixView& source, char* target, size_t target_stride) {
  switch (source.element_bytes) {
    case 1: return transpose_tile_of<std::uint8_t>(source, target, target_stride);
    case 2: return transpose_tile_of<std::uint16_t>(source, target, target_stride);
    case 4: return transpose_tile_of<std::uint32_t>(source, target, target_stride);
    default: return transpose_tile_of<std::uint64_t>(source, target, target_stride);
  }
}

bool equal_rows(const char* a, size_t a_stride, const char* b, size_t b_stride, size_t rows, size_t row_bytes) {
  for (size_t row = 0; row < rows; ++row) {
    if (!equal_run(a + row * a_stride, b + row * b_stride, row_bytes)) return false;
  }
  return true;
}

}  // namespace onnxsmith::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxsmith {

HWY_EXPORT(transpose_tile);
HWY_EXPORT(equal_rows);

namespace {

// A tile and its transpose fit in the second-level cache, and its rows are long enough to be prefetched.
constexpr size_t kTileSide = 256;

// Stops, and returns false, when `visit` does.
template <class Visit>
bool for_each_tile(const MatrixView& matrix, Visit visit) {
  for (size_t row = 0; row < matrix.rows; row += kTileSide) {
    for (size_t column = 0; column < matrix.columns; column += kTileSide) {
      const MatrixView tile{matrix.data + row * matrix.row_stride + column * matrix.element_bytes, matrix.row_stride,
                            std::min(kTileSide, matrix.rows - row), std::min(kTileSide, matrix.columns - column),
                            matrix.element_bytes};
      if (!visit(tile, row, column)) return false;
    }
  }
  return true;
}

}  // namespace

bool equal_bytes(std::string_view a, std::string_view b) {
  return a.size() == b.size() && HWY_DYNAMIC_DISPATCH(equal_rows)(a.data(), 0, b.data(), 0, 1, a.size());
}

void transpose_matrix(const MatrixView& source, char* target, size_t target_stride) {
  for_each_tile(source, [&](const MatrixView& tile, size_t row, size_t column) {
    HWY_DYNAMIC_DISPATCH(transpose_tile)(tile, target + column * target_stride + row * tile.element_bytes,
                                         target_stride);
    return true;
  });
}

bool equals_transposed(const MatrixView& source, const char* other, size_t other_stride) {
  // The odd cache line keeps successive rows out of one cache set.
  const size_t stride = kTileSide * source.element_bytes + 64;
  std::string turned(kTileSide * stride, '\0');
  return for_each_tile(source, [&](const MatrixView& tile, size_t row, size_t column) {
    HWY_DYNAMIC_DISPATCH(transpose_tile)(tile, turned.data(), stride);
    return HWY_DYNAMIC_DISPATCH(equal_rows)(turned.data(), stride,
                                            other + column * other_stride + row * tile.element_bytes, other_stride,
                                            tile.columns, tile.rows * tile.element_bytes);
  });
}

}  // namespace onnxsmith
#endif
