#include "runtime/ort/worker/rounding_kernel.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <span>

#include "base/hash.h"
#include "runtime/ort/worker/c_api.h"
#include "tensor/float_kernels.h"
#include "tensor/tensor.h"

namespace onnxsmith {
namespace {

// A sum of n terms is rounded n times, each time by about 0.42 of the unit roundoff, relative to the partial sum. That
// goes from 0 to the total, and strays on the way by about as much as the totals of the tensor differ from 0.
void add_summing_error(std::span<float> totals, DType half, std::int64_t terms, std::uint64_t seed) {
  const double roundoff = half == DType::float16 ? 0x1p-11 : 0x1p-8;
  // A uniform number from -1 to 1 has a variance of 1/3.
  const auto spread = static_cast<float>(0.42 * roundoff * std::sqrt(3.0 * static_cast<double>(terms)));
  double squares = 0;
  for (const float total : totals) squares += std::isfinite(total) ? static_cast<double>(total) * total : 0;
  const auto straying = static_cast<float>(squares / static_cast<double>(totals.size()) / 6);
  std::minstd_rand dice(static_cast<std::uint32_t>(seed));
  for (float& total : totals) {
    const float share = static_cast<float>(dice()) * 0x1p-30F - 1;
    if (total != 0 && std::isfinite(total)) total += share * spread * std::sqrt(total * total / 3 + straying);
  }
}

class Kernel {
 public:
  Kernel(const OrtApi& api, const OrtKernelInfo* info, Magnitudes& magnitudes) : api_(api), magnitudes_(magnitudes) {
    std::int64_t code = 0;
    size_t size = 0;
    check(api.KernelInfoGetAttribute_int64(info, rounding::kType, &code));
    type_ = dtype_from_code(code);
    check(api.KernelInfoGetAttribute_int64(info, rounding::kTerms, &terms_));
    check(api.KernelInfoGetAttribute_string(info, rounding::kLabel, nullptr, &size));
    label_.resize(size);
    check(api.KernelInfoGetAttribute_string(info, rounding::kLabel, label_.data(), &size));
    label_.pop_back();
  }

  void compute(OrtKernelContext* context) const {
    const OrtValue* input = nullptr;
    OrtValue* output = nullptr;
    void* source = nullptr;
    void* target = nullptr;
    check(api_.KernelContext_GetInput(context, 0, &input));
    const Ints shape = shape_of(api_, input);
    check(api_.KernelContext_GetOutput(context, 0, shape.data(), shape.size(), &output));
    const size_t count = element_count(shape).value();
    if (count == 0) return;
    // The C API has no way to read a tensor that is const.
    check(api_.GetTensorMutableData(const_cast<OrtValue*>(input), &source));
    check(api_.GetTensorMutableData(output, &target));
    if (terms_ > 1) {
      std::memcpy(target, source, count * sizeof(float));
      // With the same errors in every run, calibration would fit itself to them.
      const std::uint64_t seed = hash_bytes({static_cast<const char*>(source), count * sizeof(float)});
      add_summing_error({static_cast<float*>(target), count}, type_, terms_, seed);
      source = target;
    }
    float& largest = magnitudes_[label_];
    largest =
        std::max(largest, round_floats(type_, static_cast<const float*>(source), count, static_cast<float*>(target)));
  }

 private:
  // The runtime catches what this throws, and fails the run.
  void check(OrtStatus* status) const { require_success(api_, status); }

  const OrtApi& api_;
  Magnitudes& magnitudes_;
  DType type_ = DType::float32;
  std::int64_t terms_ = 1;
  std::string label_;
};

struct Operator : OrtCustomOp {
  Magnitudes* magnitudes;
};

}  // namespace

const OrtCustomOp& rounding_operator(std::uint32_t api_version, Magnitudes& magnitudes) {
  static Operator op{};
  op.magnitudes = &magnitudes;
  op.version = api_version;
  op.CreateKernel = [](const OrtCustomOp* self, const OrtApi* api, const OrtKernelInfo* info) -> void* {
    return new Kernel(*api, info, *static_cast<const Operator*>(self)->magnitudes);
  };
  op.KernelCompute = [](void* kernel, OrtKernelContext* context) { static_cast<Kernel*>(kernel)->compute(context); };
  op.KernelDestroy = [](void* kernel) { delete static_cast<Kernel*>(kernel); };
  op.GetName = [](const OrtCustomOp*) { return rounding::kOperator; };
  op.GetExecutionProviderType = [](const OrtCustomOp*) { return "CPUExecutionProvider"; };
  op.GetInputTypeCount = op.GetOutputTypeCount = [](const OrtCustomOp*) -> size_t { return 1; };
  op.GetInputType = op.GetOutputType = [](const OrtCustomOp*, size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; };
  op.GetInputCharacteristic =
      op.GetOutputCharacteristic = [](const OrtCustomOp*, size_t) { return INPUT_OUTPUT_REQUIRED; };
  op.GetInputMemoryType = [](const OrtCustomOp*, size_t) { return OrtMemTypeDefault; };
  return op;
}

}  // namespace onnxsmith
