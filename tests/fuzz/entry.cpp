// libFuzzer's entry points. $ONNXSMITH_FUZZ_TARGET names the target.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "fuzz/model_mutator.h"
#include "fuzz/targets.h"

using onnxsmith::fuzz::Target;

extern "C" size_t LLVMFuzzerMutate(std::uint8_t* data, size_t size, size_t capacity);

namespace {

const Target& chosen_target() {
  static const Target target = [] {
    const char* name = std::getenv("ONNXSMITH_FUZZ_TARGET");
    for (const Target& each : onnxsmith::fuzz::targets()) {
      if (name != nullptr && each.name == name) return each;
    }
    throw std::invalid_argument("ONNXSMITH_FUZZ_TARGET names no target");
  }();
  return target;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  chosen_target().run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(std::uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  const std::string model =
      chosen_target().takes_models ? onnxsmith::fuzz::mutated_model({reinterpret_cast<char*>(data), size}, seed) : "";
  if (model.empty() || model.size() > capacity) return LLVMFuzzerMutate(data, size, capacity);
  std::ranges::copy(model, data);
  return model.size();
}
