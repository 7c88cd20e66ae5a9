#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/worker/backend.h"

struct OrtApi;
struct OrtAllocator;
struct OrtCustomOpDomain;
struct OrtEnv;
struct OrtSession;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtValue;

namespace onnxsmith {

// ONNX Runtime through its C API.
class Ort final : public Backend {
 public:
  // The provider may be empty, and goes by its name in any case, with or without "ExecutionProvider".
  Ort(const std::string& library, const std::string& provider, std::vector<std::string> custom_ops);

  std::string version() const override { return version_; }
  void load(const LoadRequest& request) override;
  BackendRun run(const std::vector<std::string>& input_names, const std::vector<RuntimeValue>& inputs,
                 const std::vector<std::string>& output_names) override;
  std::vector<NodeTime> end_profile() override;

 private:
  using ValuePointer = std::shared_ptr<OrtValue>;

  void check(OrtStatus* status) const;
  std::string full_name_of(const std::string& provider) const;
  void add_provider(OrtSessionOptions* options) const;
  std::shared_ptr<OrtSessionOptions> options_with_custom_ops() const;
  ValuePointer own(OrtValue* value) const;
  ValuePointer to_ort(const RuntimeValue& data) const;
  RuntimeValue from_ort(OrtValue* value) const;
  Tensor to_tensor(OrtValue* value) const;

  const OrtApi* api_ = nullptr;
  OrtEnv* environment_ = nullptr;
  OrtAllocator* allocator_ = nullptr;
  std::shared_ptr<OrtSession> session_;
  Magnitudes magnitudes_;
  OrtCustomOpDomain* rounding_domain_ = nullptr;
  std::string version_;
  std::string provider_;
  std::vector<std::string> custom_ops_;
};

}  // namespace onnxsmith
