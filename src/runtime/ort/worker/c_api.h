#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <stdexcept>

#include "tensor/tensor.h"

namespace onnxsmith {

// Throws std::runtime_error for a status, and releases it.
inline void require_success(const OrtApi& api, OrtStatus* status) {
  if (status == nullptr) return;
  const std::unique_ptr<OrtStatus, decltype(api.ReleaseStatus)> owner(status, api.ReleaseStatus);
  throw std::runtime_error(api.GetErrorMessage(status));
}

inline std::shared_ptr<OrtTensorTypeAndShapeInfo> tensor_info_of(const OrtApi& api, const OrtValue* value) {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  require_success(api, api.GetTensorTypeAndShape(value, &info));
  return {info, api.ReleaseTensorTypeAndShapeInfo};
}

inline Ints shape_of(const OrtApi& api, const OrtValue* value) {
  const auto info = tensor_info_of(api, value);
  size_t rank = 0;
  require_success(api, api.GetDimensionsCount(info.get(), &rank));
  Ints shape(rank);
  require_success(api, api.GetDimensions(info.get(), shape.data(), rank));
  return shape;
}

}  // namespace onnxsmith
