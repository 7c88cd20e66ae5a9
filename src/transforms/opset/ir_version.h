#pragma once

#include <cstdint>

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kSetIrVersion{"set-ir-version", "--ir-version sets the version of the file format",
                                        Fidelity::exact, Phase::edit, true};

// The one that came out with the opset.
std::int64_t ir_version_for(std::int64_t opset);

struct IrDemand {
  std::int64_t version;
  std::string feature;  // the latest that the model uses
};

// The oldest IR version that can hold an inferred model, whatever its opset.
IrDemand oldest_ir_version(const Model& model);

// Throws a usage error if the version does not exist, or cannot hold the model.
void set_ir_version(Context& context, std::int64_t version);

}  // namespace onnxsmith
