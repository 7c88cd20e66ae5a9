#include "runtime/ort/worker/ort.h"

#include <onnxruntime_c_api.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "base/text.h"
#include "platform/block_cache.h"
#include "platform/folder.h"
#include "platform/system.h"
#include "runtime/ort/worker/c_api.h"
#include "runtime/ort/worker/profile.h"
#include "runtime/ort/worker/rounding_kernel.h"

namespace onnxsmith {
namespace {

// That of ONNX Runtime 1.14, the oldest with everything used here.
constexpr std::uint32_t kApiVersion = 14;
// Each thread's stack counts against the memory budget.
constexpr unsigned kMostThreads = 16;

// The C API numbers types as ONNX does up to float4e2m1, and the next three in another order.
constexpr std::array<std::pair<DType, int>, 3> kOtherCodes{
    {{DType::uint2, 24}, {DType::int2, 25}, {DType::float8e8m0, 26}}};

ONNXTensorElementDataType runtime_code_of(DType dtype) {
  const auto* found = std::ranges::find(kOtherCodes, dtype, &std::pair<DType, int>::first);
  return static_cast<ONNXTensorElementDataType>(found != kOtherCodes.end() ? found->second : static_cast<int>(dtype));
}

DType dtype_of_runtime_code(int code) {
  const auto* found = std::ranges::find(kOtherCodes, code, &std::pair<DType, int>::second);
  return found != kOtherCodes.end() ? found->first : dtype_from_code(code);
}

// It lasts as long as the process, like the runtime's environment that holds it.
struct TensorAllocator : OrtAllocator {
  static TensorAllocator& instance() {
    static auto* const allocator = new TensorAllocator();
    return *allocator;
  }

  OrtMemoryInfo* info = nullptr;
  BlockCache blocks;
};

OrtAllocator* tensor_allocator(const OrtApi& api) {
  TensorAllocator& allocator = TensorAllocator::instance();
  require_success(api, api.CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &allocator.info));
  allocator.version = kApiVersion;
  allocator.Alloc = [](OrtAllocator*, size_t size) { return TensorAllocator::instance().blocks.allocate(size); };
  allocator.Free = [](OrtAllocator*, void* block) { TensorAllocator::instance().blocks.release(block); };
  allocator.Info = [](const OrtAllocator*) -> const OrtMemoryInfo* { return TensorAllocator::instance().info; };
  return &allocator;
}

template <class Item, class Get>
auto pointers_to(const std::vector<Item>& items, Get get) {
  std::vector<decltype(get(items.front()))> pointers(items.size());
  std::ranges::transform(items, pointers.begin(), get);
  return pointers;
}

std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  return pointers_to(texts, [](const std::string& text) { return text.c_str(); });
}

std::vector<const OrtValue*> raw(const std::vector<std::shared_ptr<OrtValue>>& values) {
  return pointers_to(values, [](const auto& value) -> const OrtValue* { return value.get(); });
}

}  // namespace

Ort::Ort(const std::string& library, const std::string& provider, std::vector<std::string> custom_ops)
    : custom_ops_(std::move(custom_ops)) {
  // Some builds upload telemetry as they start, before the API can switch it off.
  set_environment_variable("ORT_DISABLE_TELEMETRY", "1");
  const OrtApiBase* base = reinterpret_cast<decltype(&OrtGetApiBase)>(load_symbol(library, "OrtGetApiBase"))();
  version_ = base->GetVersionString();
  api_ = base->GetApi(kApiVersion);
  if (api_ == nullptr) throw std::runtime_error("version " + version_ + " is too old; 1.14 or later is needed");
  check(api_->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "onnxsmith", &environment_));
  check(api_->DisableTelemetryEvents(environment_));
  check(api_->GetAllocatorWithDefaultOptions(&allocator_));
  check(api_->RegisterAllocator(environment_, tensor_allocator(*api_)));
  check(api_->CreateCustomOpDomain(rounding::kDomain, &rounding_domain_));
  check(api_->CustomOpDomain_Add(rounding_domain_, &rounding_operator(kApiVersion, magnitudes_)));
  if (!provider.empty()) provider_ = full_name_of(provider);
  // A library that does not load must not pass for a fault of a model.
  options_with_custom_ops();
}

std::shared_ptr<OrtSessionOptions> Ort::options_with_custom_ops() const {
  OrtSessionOptions* options = nullptr;
  check(api_->CreateSessionOptions(&options));
  std::shared_ptr<OrtSessionOptions> owner(options, api_->ReleaseSessionOptions);
  for (const std::string& library : custom_ops_)
    check(api_->RegisterCustomOpsLibrary_V2(options, std::filesystem::path(library).c_str()));
  return owner;
}

std::string Ort::full_name_of(const std::string& provider) const {
  char** listed = nullptr;
  int count = 0;
  check(api_->GetAvailableProviders(&listed, &count));
  const std::vector<std::string> names(listed, listed + count);
  check(api_->ReleaseAvailableProviders(listed, count));
  // The target has the longer name.
  const std::string wanted = lower_case(provider) == "directml" ? "dml" : lower_case(provider);
  for (const std::string& name : names) {
    if (lower_case(name) == wanted || lower_case(name) == wanted + "executionprovider") return name;
  }
  throw std::runtime_error("version " + version_ + " has no provider " + quote(provider) + ", only " +
                           join(names, ", "));
}

void Ort::add_provider(OrtSessionOptions* options) const {
  if (provider_ == "TensorrtExecutionProvider") {
    OrtTensorRTProviderOptionsV2* settings = nullptr;
    check(api_->CreateTensorRTProviderOptions(&settings));
    const std::shared_ptr<OrtTensorRTProviderOptionsV2> owner(settings, api_->ReleaseTensorRTProviderOptions);
    check(api_->SessionOptionsAppendExecutionProvider_TensorRT_V2(options, settings));
  } else if (provider_ == "CUDAExecutionProvider") {
    OrtCUDAProviderOptionsV2* settings = nullptr;
    check(api_->CreateCUDAProviderOptions(&settings));
    const std::shared_ptr<OrtCUDAProviderOptionsV2> owner(settings, api_->ReleaseCUDAProviderOptions);
    check(api_->SessionOptionsAppendExecutionProvider_CUDA_V2(options, settings));
  } else if (provider_ == "DmlExecutionProvider") {
    // Older releases know it only by this name.
    check(api_->SessionOptionsAppendExecutionProvider(options, "DML", nullptr, nullptr, 0));
  } else if (!provider_.empty()) {
    check(api_->SessionOptionsAppendExecutionProvider(options, provider_.c_str(), nullptr, nullptr, 0));
  }
}

void Ort::check(OrtStatus* status) const { require_success(*api_, status); }

Ort::ValuePointer Ort::own(OrtValue* value) const { return {value, api_->ReleaseValue}; }

void Ort::load(const LoadRequest& request) {
  const auto& [path, appended, optimization, threads, profile] = request;
  session_.reset();
  TensorAllocator::instance().blocks.trim();
  const std::shared_ptr<OrtSessionOptions> owner = options_with_custom_ops();
  OrtSessionOptions* options = owner.get();
  // The optimiser has wrong results of its own. The other settings keep weights mapped and memory small.
  check(api_->SetSessionGraphOptimizationLevel(options,
                                               optimization == Optimization::none ? ORT_DISABLE_ALL : ORT_ENABLE_ALL));
  const auto set = [&](const char* key, const char* value) { check(api_->AddSessionConfigEntry(options, key, value)); };
  check(api_->SetIntraOpNumThreads(
      options, static_cast<int>(threads > 0 ? threads : std::min(available_cores(), kMostThreads))));
  if (optimization == Optimization::timed) {
    // Threads that went on spinning would slow the model whose turn is next.
    set("session.force_spinning_stop", "1");
  } else {
    check(api_->DisableCpuMemArena(options));
    check(api_->DisableMemPattern(options));
    set("session.use_env_allocators", "1");
    set("session.disable_prepacking", optimization == Optimization::deployed ? "0" : "1");
    set("session.intra_op.allow_spinning", "0");
  }
  set("session.load_model_format", "ONNX");
  if (!profile.empty()) check(api_->EnableProfiling(options, std::filesystem::path(profile).c_str()));

  check(api_->AddCustomOpDomain(options, rounding_domain_));
  add_provider(options);
  OrtSession* session = nullptr;
  if (appended.empty()) {
    check(api_->CreateSession(environment_, std::filesystem::path(path).c_str(), options, &session));
  } else {
    std::string bytes;
    if (!path.empty()) {
      bytes = MappedFile(path).bytes();
      check(api_->AddSessionConfigEntry(options, "session.model_external_initializers_file_folder_path",
                                        folder_of(path).string().c_str()));
    }
    bytes += appended;
    check(api_->CreateSessionFromArray(environment_, bytes.data(), bytes.size(), options, &session));
  }
  session_ = {session, api_->ReleaseSession};
}

std::vector<NodeTime> Ort::end_profile() {
  char* name = nullptr;
  check(api_->SessionEndProfiling(session_.get(), allocator_, &name));
  const std::string path = name;
  check(api_->AllocatorFree(allocator_, name));
  const std::string text(MappedFile(path).bytes());
  std::filesystem::remove(path);
  return node_times_in(text);
}

BackendRun Ort::run(const std::vector<std::string>& input_names, const std::vector<RuntimeValue>& inputs,
                    const std::vector<std::string>& output_names) {
  if (!session_) throw std::runtime_error("no model is loaded");
  magnitudes_.clear();
  const auto values = pointers_to(inputs, [&](const RuntimeValue& input) { return to_ort(input); });
  std::vector<OrtValue*> outputs(output_names.size());
  const auto start = std::chrono::steady_clock::now();
  check(api_->Run(session_.get(), nullptr, c_strings(input_names).data(), raw(values).data(), values.size(),
                  c_strings(output_names).data(), outputs.size(), outputs.data()));
  const auto duration = std::chrono::steady_clock::now() - start;
  const auto owned = pointers_to(outputs, [&](OrtValue* output) { return own(output); });
  return {pointers_to(owned, [&](const ValuePointer& output) { return from_ort(output.get()); }), magnitudes_,
          duration};
}

Ort::ValuePointer Ort::to_ort(const RuntimeValue& data) const {
  OrtValue* value = nullptr;
  if (data.kind != RuntimeValue::Kind::tensor) {
    const auto items = pointers_to(data.items, [&](const RuntimeValue& item) { return to_ort(item); });
    check(api_->CreateValue(raw(items).data(), items.size(),
                            data.kind == RuntimeValue::Kind::map ? ONNX_TYPE_MAP : ONNX_TYPE_SEQUENCE, &value));
    // A sequence may borrow the memory of its items.
    return {value, [items, release = api_->ReleaseValue](OrtValue* owned) { release(owned); }};
  }
  const Tensor& tensor = data.tensor;
  check(api_->CreateTensorAsOrtValue(allocator_, tensor.shape().data(), tensor.rank(), runtime_code_of(tensor.dtype()),
                                     &value));
  ValuePointer owned = own(value);
  if (tensor.dtype() == DType::string) {
    check(api_->FillStringTensor(value, c_strings(tensor.strings()).data(), tensor.count()));
    return owned;
  }
  void* bytes = nullptr;
  check(api_->GetTensorMutableData(value, &bytes));
  char* next = static_cast<char*>(bytes);
  tensor.for_each_chunk([&](std::string_view chunk) { next = std::ranges::copy(chunk, next).out; });
  return owned;
}

RuntimeValue Ort::from_ort(OrtValue* value) const {
  int has_value = 0;
  if (value != nullptr) check(api_->HasValue(value, &has_value));
  if (has_value == 0) return {};
  ONNXType type = ONNX_TYPE_UNKNOWN;
  check(api_->GetValueType(value, &type));
  if (type == ONNX_TYPE_TENSOR) return to_tensor(value);

  RuntimeValue data;
  data.kind = type == ONNX_TYPE_MAP ? RuntimeValue::Kind::map : RuntimeValue::Kind::sequence;
  size_t count = 0;
  check(api_->GetValueCount(value, &count));
  for (size_t i = 0; i < count; ++i) {
    OrtValue* item = nullptr;
    check(api_->GetValue(value, static_cast<int>(i), allocator_, &item));
    data.items.push_back(from_ort(own(item).get()));
  }
  return data;
}

Tensor Ort::to_tensor(OrtValue* value) const {
  ONNXTensorElementDataType code{};
  check(api_->GetTensorElementType(tensor_info_of(*api_, value).get(), &code));
  Ints shape = shape_of(*api_, value);
  const DType dtype = dtype_of_runtime_code(code);
  const std::uint64_t count = element_count(shape).value();

  if (dtype == DType::string) {
    std::vector<std::string> strings(count);
    for (size_t i = 0; i < count; ++i) {
      size_t length = 0;
      check(api_->GetStringTensorElementLength(value, i, &length));
      strings[i].resize(length);
      check(api_->GetStringTensorElement(value, length, i, strings[i].data()));
    }
    return {std::move(shape), std::move(strings)};
  }
  void* data = nullptr;
  check(api_->GetTensorMutableData(value, &data));
  return {dtype, std::move(shape),
          count == 0 ? "" : std::string(static_cast<const char*>(data), byte_size_of(dtype, count))};
}

}  // namespace onnxsmith
