#include "runtime/openvino/worker/tensors.h"

#include <algorithm>
#include <array>

namespace onnxsmith {
namespace {

using TypeCode = std::pair<DType, ov::ElementType>;

// Strings are left out, since the API shows them only as objects of OpenVINO's own C++ library.
constexpr std::array<TypeCode, 19> kTypeCodes{{{DType::boolean, 1},
                                               {DType::bfloat16, 2},
                                               {DType::float16, 3},
                                               {DType::float32, 4},
                                               {DType::float64, 5},
                                               {DType::int4, 6},
                                               {DType::int8, 7},
                                               {DType::int16, 8},
                                               {DType::int32, 9},
                                               {DType::int64, 10},
                                               {DType::uint4, 14},
                                               {DType::uint8, 16},
                                               {DType::uint16, 17},
                                               {DType::uint32, 18},
                                               {DType::uint64, 19},
                                               {DType::float8e4m3fn, 21},
                                               {DType::float8e5m2, 22},
                                               {DType::float4e2m1, 24},
                                               {DType::float8e8m0, 25}}};

Ints shape_in_openvino(const ov::Api& api, const ov::Tensor& tensor) {
  std::size_t count = 0;
  api.check(api.tensor_count(&tensor, &count));
  ov::Shape given{};
  const ov::Code code = api.tensor_shape(&tensor, &given);
  // The API takes a scalar's rank of 0 for a mistake.
  if (code == ov::kInvalidArgument && count == 1) return {};
  api.check(code);
  Ints shape(given.dims, given.dims + given.rank);
  api.free_shape(&given);
  return shape;
}

}  // namespace

std::shared_ptr<ov::Tensor> to_openvino(const ov::Api& api, const RuntimeValue& data) {
  if (data.kind != RuntimeValue::Kind::tensor) throw std::runtime_error("OpenVINO takes only tensors as inputs");
  const Tensor& tensor = data.tensor;
  const auto* type = std::ranges::find(kTypeCodes, tensor.dtype(), &TypeCode::first);
  if (type == kTypeCodes.end())
    throw std::runtime_error("OpenVINO cannot be given an input of type " + std::string(name_of(tensor.dtype())));
  Ints dims = tensor.shape();
  ov::Tensor* made = nullptr;
  api.check(api.create_tensor(type->second, {std::ssize(dims), dims.data()}, &made));
  std::shared_ptr<ov::Tensor> owner(made, api.free_tensor);
  if (tensor.count() == 0) return owner;
  void* bytes = nullptr;
  api.check(api.tensor_data(made, &bytes));
  char* next = static_cast<char*>(bytes);
  tensor.for_each_chunk([&](std::string_view chunk) { next = std::ranges::copy(chunk, next).out; });
  return owner;
}

Tensor from_openvino(const ov::Api& api, const ov::Tensor& tensor) {
  ov::ElementType code = 0;
  api.check(api.tensor_type(&tensor, &code));
  const auto* type = std::ranges::find(kTypeCodes, code, &TypeCode::second);
  if (type == kTypeCodes.end()) throw std::runtime_error("an output has a type that cannot be read from OpenVINO");
  Ints shape = shape_in_openvino(api, tensor);
  const std::uint64_t size = byte_size_of(type->first, element_count(shape).value());
  if (size == 0) return {type->first, std::move(shape), std::string()};
  void* bytes = nullptr;
  api.check(api.tensor_data(&tensor, &bytes));
  return {type->first, std::move(shape), std::string(static_cast<const char*>(bytes), size)};
}

}  // namespace onnxsmith
