#pragma once

#include <map>
#include <string>

namespace onnxsmith {

// An operator that is added to those of ONNX Runtime, to simulate 16-bit floats in float32. It rounds its one operand,
// and notes the operand's largest magnitude.
namespace rounding {
inline constexpr const char* kDomain = "onnxsmith.simulation";
inline constexpr const char* kOperator = "RoundTo";
// The attributes, all of which are required.
inline constexpr const char* kType = "to";      // with float32, nothing is rounded
inline constexpr const char* kLabel = "label";  // under which the magnitude is noted
inline constexpr const char* kTerms = "terms";  // above 1, the error of summing so many in 16 bits is added
}  // namespace rounding

// The largest finite magnitudes that the rounding nodes met in one run, by their labels.
using Magnitudes = std::map<std::string, float>;

}  // namespace onnxsmith
