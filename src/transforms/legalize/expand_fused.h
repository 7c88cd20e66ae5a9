#pragma once

#include "rewrite/context.h"
#include "rewrite/rewriter.h"

namespace onnxsmith {

inline constexpr RuleInfo kExpandFusedConv{
    "expand-fused-conv", "ONNX Runtime's FusedConv is spelled out, for a target that lacks it and for 16 bits",
    Fidelity::rounding, Phase::legalize};

// A model saved by the runtime's optimizer is full of them. Standard operators can change their type, and the runtime
// fuses them again when it loads the model.
Outcome expand_fused_convolution(const Node& node, Rewriter& rw);
void expand_fused_convolutions(Context& context);

}  // namespace onnxsmith
