#pragma once

#include "runtime/engine.h"
#include "verify/candidate.h"

namespace onnxsmith {

// One sample among others, for a model whose batch size was freed.
class Batch {
 public:
  // The others are the samples of the same shapes, and a mirror image of this one.
  Batch(const std::vector<Feeds>& samples, size_t own, const Candidate& candidate);

  const Feeds& feeds() const { return feeds_; }
  // The sample's own part of a value.
  RuntimeValue part_of(const std::string& name, RuntimeValue data) const;

 private:
  const std::map<std::string, std::int64_t>& axes_;
  Feeds feeds_;
  std::int64_t position_ = 0;
  std::int64_t count_ = 1;
};

}  // namespace onnxsmith
