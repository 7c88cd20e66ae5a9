#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>

#include "rewrite/context.h"
#include "runtime/engine.h"

namespace onnxsmith {

inline constexpr RuleInfo kFoldShapes{"fold-shapes",
                                      "arithmetic on sizes whose result inference knows becomes a constant"};
inline constexpr RuleInfo kFoldConstants{
    "fold-constants", "what depends on constants alone is computed now, unless that would grow the file",
    Fidelity::rounding};

// Both take a sorted and inferred model.
void fold_shapes(Context& context);

class ConstantFolder {
 public:
  // With a `limit`, each folded node may grow the file by that many bytes, and quantization is folded too.
  // Without an engine, the nodes that need one stay.
  ConstantFolder(std::optional<std::uint64_t> limit, std::unique_ptr<Engine> engine);

  static RuntimeBudget budget();

  void fold(Context& context);

 private:
  std::optional<std::uint64_t> limit_;
  std::unique_ptr<Engine> engine_;
  std::set<std::uint32_t> unfoldable_;  // nodes that the runtime would not compute
  // What the runtime computes is held in memory until it is written.
  std::int64_t memory_left_;
};

}  // namespace onnxsmith
