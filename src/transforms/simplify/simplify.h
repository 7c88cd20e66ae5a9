#pragma once

#include <span>

#include "rewrite/pass.h"
#include "transforms/simplify/fold.h"

namespace onnxsmith {

// The simplify phase: whole-graph passes and the given local rules in turn, until nothing changes.
// The rules and the folder must outlive the pass.
Pass simplification(std::span<const Rule> rules, ConstantFolder& folder);

}  // namespace onnxsmith
