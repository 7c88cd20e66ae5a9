#pragma once

#include "rewrite/context.h"
#include "rewrite/rule.h"

namespace onnxsmith {

inline constexpr RuleInfo kResizeToConvTranspose{
    .name = "resize-to-convtranspose",
    .summary = "a nearest Resize that repeats pixels becomes a depthwise ConvTranspose of ones",
    .phase = Phase::legalize,
    .opt_in = true};

// Why that rule leaves a Resize or an Upsample alone; empty if it does not.
std::string_view obstacle_to_conv_transpose(const Node& node);

// Where the rule is on, warns of each that is left.
void explain_kept_resizes(Context& context);

// replace-tf-half-pixel for every such Resize, whatever the target, since opset 13 drops the mode.
const Rule& retire_tf_half_pixel();

}  // namespace onnxsmith
