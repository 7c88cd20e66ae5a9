#pragma once

#include <map>

#include "runtime/engine.h"

namespace onnxsmith {

// One sample among others, for a model whose batch size was freed.
class Batch {
 public:
  // The others are the neighbouring samples of the same shapes, and a mirror image of this one. `axes` says along which
  // axis each value holds one sample after another.
  Batch(const std::vector<Feeds>& samples, size_t own, const std::map<std::string, std::int64_t>& axes);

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
