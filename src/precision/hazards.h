#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// Reasons for staying in float32, as the report gives them.
namespace kept_for {
inline constexpr std::string_view kRequest = "--keep-fp32";
inline constexpr std::string_view kSchema = "the operator has no such type";
inline constexpr std::string_view kTarget = "the target has no such kernel";
inline constexpr std::string_view kUnknown = "unknown operator or type";
inline constexpr std::string_view kQuantization = "quantization";
inline constexpr std::string_view kSizes = "arithmetic on sizes and positions";
inline constexpr std::string_view kCoordinates = "coordinates, scales or angles";
inline constexpr std::string_view kLargeConstant = "mask or large constant";
inline constexpr std::string_view kTinyConstant = "epsilon or tiny constant";
inline constexpr std::string_view kPowers = "spelled-out norm, power or exponential";
inline constexpr std::string_view kLongSum = "long sum";
inline constexpr std::string_view kSpectrum = "logarithm of a spectrum";
inline constexpr std::string_view kChoice = "decides a choice";
inline constexpr std::string_view kDraw = "random numbers";
inline constexpr std::string_view kWidened = "widened on purpose in the input";
inline constexpr std::string_view kNoGain = "only moves float32 data";
inline constexpr std::string_view kOverflow = "overflows on the samples";
inline constexpr std::string_view kUnderflow = "vanishes on the samples";
inline constexpr std::string_view kSensitivity = "too sensitive on the samples";
inline constexpr std::string_view kOptimizer = "trips ONNX Runtime's optimiser";
}  // namespace kept_for

// The nodes of the main graph and its subgraphs that stay in float32. The first reason given for a node stands.
class KeptNodes {
 public:
  explicit KeptNodes(Model& model) : reasons_(model.node_id_limit()) {}

  void keep(const Node& node, std::string_view reason) {
    if (!node.is_result() && reasons_[node.id()].empty()) reasons_[node.id()] = reason;
  }
  // Empty for a node that is converted.
  std::string_view reason(const Node& node) const { return reasons_[node.id()]; }
  bool holds(const Node& node) const { return !reason(node).empty(); }

 private:
  std::vector<std::string_view> reasons_;
};

// What running the model has shown: a reason for each node, by name.
using MeasuredReasons = std::map<std::string, std::string_view>;

// Keeps, as whole regions, what a 16-bit type breaks whatever the samples show. The model must be sorted and inferred.
void keep_hazards(Graph& graph, DType half, KeptNodes& kept);

// Whether the node multiplies matrices or convolves, which is where 16 bits pay.
bool is_heavy(const Node& node);
// Whether it only moves elements, and so rounds nothing.
bool only_moves(const Node& node);

// Of the finite elements of a float32 tensor.
float largest_magnitude(const Tensor& tensor);
// Whether a constant survives the type: nothing overflows, and not all of it is subnormal.
bool fits_half(float largest, DType half);

}  // namespace onnxsmith
