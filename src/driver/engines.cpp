#include "driver/engines.h"

#include "base/fail.h"
#include "base/text.h"

namespace onnxsmith {
namespace {

std::string advice_on_starting(const EngineSetup& setup) {
  if (setup.kind == EngineKind::openvino) {
    return fmt::format(
        "Install it with `pip install openvino`, or give --runtime-library the path of a libopenvino_c.so{}.",
        setup.provider.empty() ? "" : ", and give --provider a device that it finds");
  }
  if (!setup.custom_ops.empty())
    return "Give --custom-ops a library of operators that was built for this runtime, or name its own with "
           "--runtime-library.";
  return fmt::format("Give --runtime-library the path of a libonnxruntime.so{}.",
                     setup.provider.empty() ? "" : " with that provider, or install its Python package");
}

}  // namespace

EngineSetup chosen_engine(const VerifyOptions& options) {
  const std::string name = lower_case(options.engine);
  if (name.empty() || name == "onnxruntime")
    return {EngineKind::onnxruntime, options.runtime_library, options.provider, options.custom_ops};
  if (name != "openvino") fail_usage("there is no engine {}\nGive onnxruntime or openvino.", quote(options.engine));
  if (!options.custom_ops.empty())
    fail_usage("--custom-ops takes libraries for ONNX Runtime, which --engine openvino cannot load\nLeave one out.");
  return {EngineKind::openvino, options.runtime_library, options.provider};
}

EngineSetup folding_setup(const VerifyOptions& options) {
  if (chosen_engine(options).kind != EngineKind::onnxruntime) return {};
  return {.library = options.runtime_library};
}

std::unique_ptr<Engine> engine_for(const Input& input, EngineSetup setup, unsigned threads) {
  RuntimeBudget budget = RuntimeBudget::for_model(input.summary.bytes, input.summary.nodes);
  budget.threads = threads;
  return make_engine(std::move(setup), budget);
}

std::unique_ptr<Engine> checked_engine_for(const Input& input, const VerifyOptions& options, unsigned threads) {
  const EngineSetup setup = chosen_engine(options);
  std::unique_ptr<Engine> engine = engine_for(input, setup, threads);
  const bool is_default = setup.kind == EngineKind::onnxruntime && setup.library.empty() && setup.provider.empty() &&
                          setup.custom_ops.empty();
  try {
    if (!is_default) engine->version();
  } catch (const RuntimeFailure& failure) {
    fail_usage("{}\n{}", failure.what(), advice_on_starting(setup));
  }
  return engine;
}

}  // namespace onnxsmith
