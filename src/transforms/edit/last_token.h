#pragma once

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kLastTokenLogits{"last-token-logits",
                                           "--last-token-logits computes a decoder's logits for the last token alone",
                                           Fidelity::rounding, Phase::edit, true};

// Both take a sorted and inferred model, and leave it so.

// Makes the logits [batch, 1, vocabulary], by picking from all of them. Throws usage errors.
void pick_last_logits(Context& context);
// Picks the last token earlier instead, so that the logits of the others are never computed.
void spare_earlier_logits(Context& context);

}  // namespace onnxsmith
