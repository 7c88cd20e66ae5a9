#pragma once

#include "verify/samples/sampler.h"

namespace onnxsmith {

// A decoder that is given a prompt alone starts with an empty cache, and then takes one more step on what that run has
// left in it.

// Nothing if the model has no cache, or `fixed` has a shape for one.
std::optional<InputShapes> with_empty_caches(const std::vector<Cache>& caches, InputShapes fixed);
// The likeliest next token, with the cache that `prompt` filled. Nothing unless `given` holds tokens and no cache.
std::optional<GivenInputs> next_step(const Sampler& sampler, const GivenInputs& given, const Sample& prompt);

}  // namespace onnxsmith
