#pragma once

#include <string_view>

namespace onnxsmith {

// The codes of the targets' findings. Each is promised for ever, and has a row in docs/targets.md.
namespace code {
inline constexpr std::string_view kUnsupportedOperator = "unsupported-operator";
inline constexpr std::string_view kUnsupportedType = "unsupported-type";
inline constexpr std::string_view kUnsupportedAttribute = "unsupported-attribute";
inline constexpr std::string_view kUnsupportedInput = "unsupported-input";
inline constexpr std::string_view kUnsupportedOutput = "unsupported-output";
inline constexpr std::string_view kUnsupportedShape = "unsupported-shape";
inline constexpr std::string_view kUnsupportedVersion = "unsupported-version";
inline constexpr std::string_view kNonConstantInput = "non-constant-input";
inline constexpr std::string_view kIgnoredAttribute = "ignored-attribute";
inline constexpr std::string_view kUndocumentedType = "undocumented-type";
inline constexpr std::string_view kLocalFunction = "local-function";
inline constexpr std::string_view kTopKLimit = "top-k-limit";
inline constexpr std::string_view kStashType = "stash-type";
inline constexpr std::string_view kClampedValue = "clamped-value";
inline constexpr std::string_view kMayOverflow = "may-overflow";
inline constexpr std::string_view kBranchMismatch = "branch-mismatch";
inline constexpr std::string_view kUnboundedLoop = "unbounded-loop";
inline constexpr std::string_view kReplicatingResize = "replicating-resize";
inline constexpr std::string_view kRunsOnCpu = "runs-on-cpu";
inline constexpr std::string_view kRunsInFp32 = "runs-in-fp32";
inline constexpr std::string_view kExpandedByRuntime = "expanded-by-runtime";
inline constexpr std::string_view kTooManyBuffers = "too-many-buffers";
inline constexpr std::string_view kLargeTensor = "large-tensor";
inline constexpr std::string_view kLargeFile = "large-file";
inline constexpr std::string_view kNeedsShaderF16 = "needs-shader-f16";
inline constexpr std::string_view kBannedOperator = "banned-operator";
inline constexpr std::string_view kRefusedByScorer = "refused-by-scorer";
}  // namespace code

}  // namespace onnxsmith
