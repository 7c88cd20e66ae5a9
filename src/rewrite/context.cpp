#include "rewrite/context.h"

#include "ir/model_copy.h"

namespace onnxsmith {

Context::Context(const Context& other)
    : owned_(onnxsmith::clone(other.model)),
      model(*owned_),
      inferrer(model, other.inferrer),
      journal(model, other.journal),
      constraints(other.constraints),
      unwanted_operators(other.unwanted_operators),
      unmerged_operators(other.unmerged_operators),
      runtime_fusions(other.runtime_fusions),
      checks_passes(other.checks_passes),
      renamed(other.renamed),
      batch_axes(other.batch_axes),
      has_narrowed_doubles(other.has_narrowed_doubles) {}

}  // namespace onnxsmith
