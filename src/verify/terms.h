#pragma once

#include <string_view>

namespace onnxsmith {

// What reasons and notes call the two models.
struct Terms {
  std::string_view original;
  std::string_view original_model;  // where "the input" alone could mean a tensor
  std::string_view candidate;
  std::string_view difference;  // it comes before the place at which they differ
};

inline constexpr Terms kInputAndResult{"the input", "the input model", "the result",
                                       "the result differs from the input at"};
inline constexpr Terms kModelsAAndB{"A", "A", "B", "at"};

}  // namespace onnxsmith
