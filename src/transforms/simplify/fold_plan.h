#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ir/model.h"
#include "rewrite/constraints.h"

namespace onnxsmith {

struct FoldPolicy {
  std::optional<std::uint64_t> limit;  // by which each folded node may grow the file
  std::int64_t memory;                 // for results that are not recipes
  std::function<bool(const Node&)> is_barred;
  const Constraints* constraints;  // what they want folded may grow the file
};

struct FoldPlan {
  std::vector<Value*> stored;       // the values that become constants
  std::vector<const Node*> needed;  // to compute them, in order
};

// Decides, from inferred sizes and before anything is computed, which values to store so that the file is smallest.
// A large value is computed on the way if something small comes of it.
FoldPlan plan_folding(Graph& root, const FoldPolicy& policy);

// A Constant, or the Identity that gives a constant the name of an output.
bool already_holds_constant(const Node& node);

}  // namespace onnxsmith
