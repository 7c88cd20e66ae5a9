#pragma once

#include "ir/renaming.h"
#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kFreeBatch{
    "free-batch", "--dynamic-batch frees the batch size in the interface and wherever the exporter baked it in",
    Fidelity::exact, Phase::edit, true};

// If the batch size is declared dynamic, declares it as 1, which is what a baked-in size nearly always is. It comes
// before inference.
void pin_batch(Model& model);

// The batch is the first dim of the first input, and of each input that has the same size there. It takes a sorted and
// inferred model without local functions, and leaves it so. Throws a usage error that names the node unless it can
// prove that no sample's result depends on another.
//
// It sets the context's batch axes, and marks the other values that depend on the batch as not to be compared.
void free_batch(Context& context, const std::string& name);

}  // namespace onnxsmith
