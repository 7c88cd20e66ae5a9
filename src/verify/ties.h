#pragma once

#include "verify/side.h"

namespace onnxsmith {

// An ArgMax, a Round, a comparison and their like turn the least rounding error into another choice. To see past that,
// the candidate's choices are made from the original's operands, and its own operands are compared instead.
class Ties {
 public:
  // A sample on which the first choices that differ were made from nearly the same numbers.
  struct Tie {
    NamedValues outputs;   // of the candidate, with the original's choices
    double operand_error;  // the largest
    std::string node;      // the first that chose otherwise
    bool is_inner;         // whether more is computed from its choice
  };

  // Both must outlive this. Without `is_strict`, only those of the first tipped choices count, and they may be a few
  // times as far off as the tolerance.
  Ties(const Side& original, const Side& candidate, double tolerance, bool is_strict);

  // For each of the samples. Nothing where no tie explains a difference.
  std::vector<std::optional<Tie>> settle(const Samples& samples);
  // After settle(), on some of `sample_count` samples: how one node chose otherwise in more than that share of cases,
  // if one did.
  std::optional<std::string> too_many(size_t sample_count, double share) const;

 private:
  struct Choice {
    const Node* ours;
    const Node* theirs;
    std::vector<size_t> slots;  // of the floats that it chooses from
    std::uint64_t tipped = 0;
    std::uint64_t made = 0;
  };

  void settle_some(const Samples& samples, std::vector<std::optional<Tie>>& ties);
  std::set<size_t> first_tipped(const NamedValues& ours, const NamedValues& theirs) const;
  void count(const std::set<size_t>& tipped, const NamedValues& ours, const NamedValues& theirs);

  const Side& original_;
  const Side& candidate_;
  double tolerance_;
  bool is_strict_;
  std::vector<Choice> choices_;
  size_t settled_ = 0;
};

}  // namespace onnxsmith
