#pragma once

#include "infer/inferrer.h"
#include "ir/renaming.h"
#include "rewrite/journal.h"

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
// Returns the batch axis of each value that holds one sample after another, and hides in `renamed` the other values
// that depend on the batch.
std::map<std::string, std::int64_t> free_batch(Model& model, const std::string& name, Inferrer& inferrer,
                                               Journal& journal, Renaming& renamed);

}  // namespace onnxsmith
