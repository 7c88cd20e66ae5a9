#pragma once

#include "targets/runtime_provider.h"

namespace onnxsmith {

// ONNX Runtime's WebGPU provider, on a device with WebGPU's default limits, in a browser.
class WebGpu : public GpuProvider {
 public:
  WebGpu() : GpuProvider("webgpu") {}

  void examine_model(Model& model, const FileFacts& file, std::vector<Finding>& findings) const override;
  bool sums_in_half() const override { return true; }

 private:
  void examine_kernel(const Node& node, std::vector<Violation>& violations) const override;
};

}  // namespace onnxsmith
