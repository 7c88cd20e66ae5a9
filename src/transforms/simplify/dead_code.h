#pragma once

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kRemoveDeadNodes{"remove-dead-nodes", "a node that no output depends on goes"};
inline constexpr RuleInfo kRemoveDeadWeights{"remove-dead-weights",
                                             "an initializer that nothing reads goes, unless it is also an input"};
inline constexpr RuleInfo kRemoveDeadFunctions{"remove-dead-functions", "a local function that nothing calls goes"};

void remove_dead_code(Context& context);

}  // namespace onnxsmith
