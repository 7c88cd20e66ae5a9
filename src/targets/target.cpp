#include "targets/target.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "onnxsmith/onnxsmith.h"
#include "targets/neurogolf.h"
#include "targets/openvino.h"
#include "targets/runtime_provider.h"
#include "targets/tensorrt.h"
#include "targets/webgpu.h"

namespace onnxsmith {
namespace {

struct Entry {
  std::string_view name;
  std::shared_ptr<const Target> (*make)();
};

template <class Kind, auto... kArguments>
std::shared_ptr<const Target> make() {
  return std::make_shared<Kind>(kArguments...);
}

// Of several versions the newest comes first, and is the default.
constexpr std::array kEntries{
    Entry{"tensorrt:11", make<TensorRt, Release::v11>},
    Entry{"tensorrt:10", make<TensorRt, Release::v10>},
    Entry{"tensorrt:8.6", make<TensorRt, Release::v8_6>},
    Entry{"tensorrt:8.2", make<TensorRt, Release::v8_2>},
    Entry{"webgpu", make<WebGpu>},
    Entry{"directml", make<DirectMl>},
    Entry{"cuda", make<Cuda>},
    Entry{"cpu", make<Cpu>},
    Entry{"neurogolf", make<NeuroGolf>},
    Entry{"openvino", make<OpenVino>},
};

std::string_view family_of(std::string_view name) { return name.substr(0, name.find(':')); }

const Entry& entry_for(const std::string& name) {
  const std::string wanted = lower_case(name);
  for (const Entry& entry : kEntries) {
    if (wanted == entry.name || wanted == family_of(entry.name)) return entry;
  }
  fail_usage("there is no target {}\nGive one of {}.", quote(name), join(targets(), ", "));
}

}  // namespace

std::vector<std::string> targets() {
  std::vector<std::string> names;
  for (const Entry& entry : kEntries) {
    if (entry.name != family_of(entry.name) && std::ranges::count(names, family_of(entry.name)) == 0)
      names.emplace_back(family_of(entry.name));
    names.emplace_back(entry.name);
  }
  return names;
}

NamedTarget find_target(const std::string& name) {
  if (name.empty()) return {};
  const Entry& entry = entry_for(name);
  return {std::string(entry.name), entry.make()};
}

}  // namespace onnxsmith
