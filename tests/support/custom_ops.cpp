// A library of custom operators for ONNX Runtime: acme.Double, which doubles a float tensor.

#include <onnxruntime_c_api.h>

#include <cstdint>
#include <cstdlib>
#include <vector>

namespace {

constexpr std::uint32_t kApiVersion = 14;
const OrtApi* api = nullptr;

void check(const OrtStatus* status) {
  if (status != nullptr) std::abort();
}

void compute(void* /*kernel*/, OrtKernelContext* context) {
  const OrtValue* input = nullptr;
  OrtTensorTypeAndShapeInfo* info = nullptr;
  size_t rank = 0;
  size_t count = 0;
  check(api->KernelContext_GetInput(context, 0, &input));
  check(api->GetTensorTypeAndShape(input, &info));
  check(api->GetDimensionsCount(info, &rank));
  check(api->GetTensorShapeElementCount(info, &count));
  std::vector<std::int64_t> shape(rank);
  check(api->GetDimensions(info, shape.data(), rank));
  api->ReleaseTensorTypeAndShapeInfo(info);

  OrtValue* output = nullptr;
  void* from = nullptr;
  void* to = nullptr;
  check(api->KernelContext_GetOutput(context, 0, shape.data(), rank, &output));
  check(api->GetTensorMutableData(const_cast<OrtValue*>(input), &from));
  check(api->GetTensorMutableData(output, &to));
  for (size_t i = 0; i < count; ++i) static_cast<float*>(to)[i] = 2 * static_cast<const float*>(from)[i];
}

OrtCustomOp doubling() {
  OrtCustomOp op{};
  op.version = kApiVersion;
  op.GetInputCharacteristic =
      op.GetOutputCharacteristic = [](const OrtCustomOp*, size_t) { return INPUT_OUTPUT_REQUIRED; };
  op.GetInputMemoryType = [](const OrtCustomOp*, size_t) { return OrtMemTypeDefault; };
  op.CreateKernel = [](const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*) -> void* {
    return static_cast<void*>(&api);
  };
  op.KernelDestroy = [](void*) {};
  op.KernelCompute = compute;
  op.GetName = [](const OrtCustomOp*) { return "Double"; };
  op.GetExecutionProviderType = [](const OrtCustomOp*) -> const char* { return nullptr; };
  op.GetInputTypeCount = op.GetOutputTypeCount = [](const OrtCustomOp*) -> size_t { return 1; };
  op.GetInputType = op.GetOutputType = [](const OrtCustomOp*, size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; };
  return op;
}

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  static const OrtCustomOp op = doubling();
  api = base->GetApi(kApiVersion);
  OrtCustomOpDomain* domain = nullptr;
  check(api->CreateCustomOpDomain("acme", &domain));
  check(api->CustomOpDomain_Add(domain, &op));
  return api->AddCustomOpDomain(options, domain);
}
