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
inline constexpr std::string_view kState = "updates a state";
inline constexpr std::string_view kInputWeights = "its weights are also inputs";
inline constexpr std::string_view kGrowth = "its Casts would cost more than it saves";
inline constexpr std::string_view kDraw = "random numbers";
inline constexpr std::string_view kWidened = "widened on purpose in the input";
inline constexpr std::string_view kNoGain = "only moves float32 data";
inline constexpr std::string_view kOverflow = "overflows on the samples";
inline constexpr std::string_view kUnderflow = "vanishes on the samples";
inline constexpr std::string_view kNeverRun = "never run on the samples";
inline constexpr std::string_view kSensitivity = "too sensitive on the samples";
inline constexpr std::string_view kSensitiveWeights = "too sensitive on the samples, as are its weights";
inline constexpr std::string_view kOptimizer = "trips ONNX Runtime's optimiser";
}  // namespace kept_for

// The nodes of the main graph and its subgraphs that stay in float32. The first reason given for a node stands.
class KeptNodes {
 public:
  explicit KeptNodes(Model& model) : entries_(model.node_id_limit()) {}

  void keep(const Node& node, std::string_view reason);
  // For the same reason as another.
  void keep_like(const Node& node, const Node& other);
  // Empty for a node that is converted.
  std::string_view reason(const Node& node) const { return entries_[node.id()].reason; }
  bool holds(const Node& node) const { return !reason(node).empty(); }
  // Whether it is the rounding of its weights that would hurt, by any of its reasons. A node that is newer than this
  // has none.
  bool needs_exact_weights(const Node& node) const {
    return node.id() < entries_.size() && entries_[node.id()].is_exact;
  }

 private:
  struct Entry {
    std::string_view reason;
    bool is_exact = false;
  };

  std::vector<Entry> entries_;
};

// What running the model has shown: a reason for each node, by name.
using MeasuredReasons = std::map<std::string, std::string_view>;

}  // namespace onnxsmith
