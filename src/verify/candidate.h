#pragma once

#include <filesystem>

#include "ir/model.h"
#include "ir/renaming.h"
#include "rewrite/context.h"

namespace onnxsmith {

// A model to be held to the original.
struct Candidate {
  static Candidate of(const Context& context, std::filesystem::path path = {}) {
    return {context.model, std::move(path), context.renamed, context.batch_axes, context.has_narrowed_doubles};
  }

  Model& model;
  std::filesystem::path path;  // the file that was written from it, if any
  Renaming renamed;
  // If its batch size was freed: the axis along which each value holds one sample after another.
  std::map<std::string, std::int64_t> batch_axes;
  bool has_narrowed_doubles = false;  // in its inputs and outputs
};

}  // namespace onnxsmith
