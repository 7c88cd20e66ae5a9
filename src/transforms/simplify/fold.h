#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>

#include "rewrite/journal.h"
#include "runtime/ort/ort_engine.h"

namespace onnxsmith {

inline constexpr RuleInfo kFoldShapes{"fold-shapes",
                                      "arithmetic on sizes whose result inference knows becomes a constant"};
inline constexpr RuleInfo kFoldConstants{
    "fold-constants", "what depends on constants alone is computed now, unless that would grow the file",
    Fidelity::rounding};

// Both take a sorted and inferred model.
void fold_shapes(Model& model, Journal& journal);

class ConstantFolder {
 public:
  // With a `limit`, each folded node may grow the file by that many bytes, and quantization is folded too.
  // The runtime starts only if a node needs it. Without a library, such nodes stay.
  ConstantFolder(std::optional<std::uint64_t> limit, const std::optional<std::filesystem::path>& runtime_library);

  void fold(Model& model, Journal& journal);

 private:
  std::optional<std::uint64_t> limit_;
  std::optional<Runtime> runtime_;
  std::set<std::uint32_t> unfoldable_;  // nodes that the runtime would not compute
  // What the runtime computes is held in memory until it is written.
  std::int64_t memory_left_;
};

}  // namespace onnxsmith
