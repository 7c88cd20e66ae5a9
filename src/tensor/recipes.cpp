#include "tensor/recipes.h"

#include <cmath>
#include <cstring>

#include "tensor/float_kernels.h"
#include "tensor/kernels.h"

namespace onnxsmith {
namespace {

class TransposedBytes final : public ByteSource {
 public:
  explicit TransposedBytes(Tensor matrix) : matrix_(std::move(matrix)) {}

  int recipe_depth() const override { return matrix_.recipe_depth() + 1; }

  std::string_view view(std::uint64_t offset, std::uint64_t size, std::string& scratch) const override {
    if (size == 0) return {};
    const std::uint64_t width = byte_width(matrix_.dtype());
    const std::uint64_t rows = matrix_.shape()[0];
    const std::uint64_t row_bytes = matrix_.shape()[1] * width;

    // The range covers whole columns of the matrix, unless it lies within one.
    const std::uint64_t first = offset / width;
    const std::uint64_t first_column = first / rows;
    const std::uint64_t columns = (first + size / width - 1) / rows - first_column + 1;
    const std::uint64_t first_row = columns == 1 ? first % rows : 0;
    const std::uint64_t height = columns == 1 ? size / width : rows;

    scratch.resize(columns * height * width);
    std::string band_scratch;
    const std::uint64_t band_rows = rows_per_band(matrix_);
    for (std::uint64_t row = 0; row < height; row += band_rows) {
      const std::uint64_t taken = std::min(band_rows, height - row);
      const std::string_view band = matrix_.view((first_row + row) * row_bytes + first_column * width,
                                                 (taken - 1) * row_bytes + columns * width, band_scratch);
      transpose_matrix({band.data(), row_bytes, taken, columns, width}, scratch.data() + row * width, height * width);
    }
    return std::string_view(scratch).substr((first % rows - first_row) * width, size);
  }

 private:
  Tensor matrix_;
};

class ConvertedBytes final : public ByteSource {
 public:
  ConvertedBytes(Tensor tensor, DType dtype) : tensor_(std::move(tensor)), dtype_(dtype) {}

  int recipe_depth() const override { return tensor_.recipe_depth() + 1; }

  std::string_view view(std::uint64_t offset, std::uint64_t size, std::string& scratch) const override {
    const std::uint64_t from = byte_width(tensor_.dtype());
    const std::uint64_t to = byte_width(dtype_);
    const std::uint64_t count = size / to;
    std::string source_scratch;
    const std::string_view source = tensor_.view(offset / to * from, count * from, source_scratch);
    scratch.resize(size);
    if (tensor_.dtype() == DType::float32 && is_half(dtype_)) {
      narrow_floats(dtype_, source.data(), count, scratch.data());
    } else if (is_half(tensor_.dtype()) && dtype_ == DType::float32) {
      widen_floats(tensor_.dtype(), source.data(), count, scratch.data());
    } else {
      scratch = encode_doubles(dtype_, decode_doubles(tensor_.dtype(), source));
    }
    return scratch;
  }

 private:
  Tensor tensor_;
  DType dtype_;
};

class CentredNibbles final : public ByteSource {
 public:
  explicit CentredNibbles(Tensor bytes) : bytes_(std::move(bytes)) {}

  int recipe_depth() const override { return bytes_.recipe_depth() + 1; }

  std::string_view view(std::uint64_t offset, std::uint64_t size, std::string& scratch) const override {
    std::string source_scratch;
    scratch = bytes_.view(offset, size, source_scratch);
    for (char& pair : scratch) pair = static_cast<char>(pair ^ 0x88);
    return scratch;
  }

 private:
  Tensor bytes_;
};

class ScaledBytes final : public ByteSource {
 public:
  ScaledBytes(Tensor tensor, std::vector<double> factors, std::uint64_t run)
      : tensor_(std::move(tensor)), factors_(std::move(factors)), run_(run) {}

  int recipe_depth() const override { return tensor_.recipe_depth() + 1; }

  std::string_view view(std::uint64_t offset, std::uint64_t size, std::string& scratch) const override {
    const std::string_view source = tensor_.view(offset, size, scratch);
    const std::uint64_t first = offset / byte_width(tensor_.dtype());
    if (tensor_.dtype() != DType::float32) {
      std::vector<double> numbers = decode_doubles(tensor_.dtype(), source);
      for (size_t i = 0; i < numbers.size(); ++i) numbers[i] *= factors_[(first + i) / run_ % factors_.size()];
      return scratch = encode_doubles(tensor_.dtype(), numbers);
    }
    // The common case, in place if the source was computed too, and without a division for each element.
    const bool is_in_scratch = source.data() >= scratch.data() && source.data() < scratch.data() + scratch.size();
    if (is_in_scratch) scratch.erase(0, source.data() - scratch.data());
    if (scratch.size() < size) scratch.resize(size);
    const char* numbers = is_in_scratch ? scratch.data() : source.data();
    size_t factor = first / run_ % factors_.size();
    for (std::uint64_t done = 0, left_in_run = run_ - first % run_; done < size; left_in_run = run_) {
      const std::uint64_t count = std::min(left_in_run, (size - done) / sizeof(float));
      scale_floats(numbers + done, count, factors_[factor], scratch.data() + done);
      done += count * sizeof(float);
      factor = factor + 1 == factors_.size() ? 0 : factor + 1;
    }
    return std::string_view(scratch).substr(0, size);
  }

 private:
  Tensor tensor_;
  std::vector<double> factors_;
  std::uint64_t run_;
};

}  // namespace

Tensor centred_nibbles(const Tensor& bytes, Ints shape) {
  return {DType::int4, std::move(shape), std::make_shared<const CentredNibbles>(bytes)};
}

Tensor scaled(const Tensor& tensor, std::vector<double> factors, std::uint64_t run) {
  if (tensor.count() == 0 || std::ranges::count(factors, 1.0) == std::ssize(factors)) return tensor;
  // Reading a recipe recurses through those that it is made of.
  constexpr int kDeepestRecipe = 16;
  const Tensor source =
      tensor.recipe_depth() < kDeepestRecipe ? tensor : Tensor(tensor.dtype(), tensor.shape(), tensor.bytes());
  return {tensor.dtype(), tensor.shape(), std::make_shared<ScaledBytes>(source, std::move(factors), run)};
}

bool is_transposable_matrix(const Tensor& tensor) {
  const std::uint64_t width = byte_width(tensor.dtype());
  return tensor.rank() == 2 && tensor.count() > 0 && width >= 1 && width <= 8;
}

std::uint64_t rows_per_band(const Tensor& matrix) {
  constexpr std::uint64_t kBandBytes = std::uint64_t{24} << 20;
  return std::max<std::uint64_t>(1, kBandBytes / (matrix.shape()[1] * byte_width(matrix.dtype())));
}

Tensor transposed(const Tensor& matrix) {
  return {matrix.dtype(), {matrix.shape()[1], matrix.shape()[0]}, std::make_shared<TransposedBytes>(matrix)};
}

std::optional<Tensor> cast_elements(const Tensor& tensor, DType dtype) {
  if (!is_arithmetic(tensor.dtype()) || !is_arithmetic(dtype) || tensor.dtype() == DType::uint64) return std::nullopt;
  if (!is_float(tensor.dtype())) return Tensor::from_ints(dtype, tensor.shape(), tensor.ints());
  const std::vector<double> numbers = tensor.doubles();
  const auto is_in_range = [&](double number) {
    return std::abs(number) < 0x1p62 && holds_integer(dtype, static_cast<std::int64_t>(number));
  };
  if (is_integer(dtype) && !std::ranges::all_of(numbers, is_in_range)) return std::nullopt;
  return Tensor::from_doubles(dtype, tensor.shape(), numbers);
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (dtype == tensor.dtype()) return tensor;
  return {dtype, tensor.shape(), std::make_shared<ConvertedBytes>(tensor, dtype)};
}

}  // namespace onnxsmith
