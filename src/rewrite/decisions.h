#pragma once

#include <map>
#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// The floats whose last digit matters, because a discrete decision rests on it: ceil(n * 16000 / 44100) is 16,001 for
// one second of audio if the two factors are merged.
//
// A decision is what makes a whole number of a float: Floor, Ceil, Round, Mod, a Cast to an integer, the scales of a
// Resize and the like. So is a comparison of floats that were computed from sizes and integers alone. Everything that
// leads to one counts, back to the nearest learned layer. Runtimes sum such a layer in orders of their own, so the
// digits before it never decided anything.
class Decisions {
 public:
  explicit Decisions(Model& model);

  bool rest_on(const Value& value) const { return value.id() < is_decisive_.size() && is_decisive_[value.id()]; }

  // These keep it true while the graph is rewritten.
  void note_added(const Node& node);
  void note_replaced(const Value& old, const Value& replacement);

 private:
  bool is_measured(const Value& value) const;
  void mark(const Value& value);
  std::vector<const Value*> sources_of(const Value& value) const;

  // By value id. A measured value depends on a float input or on a learned layer.
  std::vector<bool> is_decisive_;
  std::vector<bool> is_measured_;
  std::map<const Graph*, std::vector<const Node*>> calls_;  // by the function's body
};

}  // namespace onnxsmith
