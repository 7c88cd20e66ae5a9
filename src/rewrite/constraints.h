#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/model.h"
#include "onnxsmith/report.h"

namespace onnxsmith {

// What a violation can be about, beside an attribute, which goes by its own name.
namespace about {
inline constexpr std::string_view kOperator = "the operator";
inline constexpr std::string_view kType = "a type";
inline constexpr std::string_view kOutputs = "the later outputs";
inline constexpr std::string_view kInput = "an input";
inline constexpr std::string_view kOperandCount = "the number of operands";
inline constexpr std::string_view kLayout = "the layout";
inline constexpr std::string_view kChannels = "the number of channels";
}  // namespace about

// Something in one node that a target dislikes.
struct Violation {
  std::string_view code;
  Severity severity;
  std::string_view about;
  std::string message;     // without the node's name, so that alike ones group
  bool is_refusal = true;  // the node runs elsewhere, or not at all
  const Value* wanted_constant = nullptr;
  size_t most_operands = 0;  // where it is about their number
};

// What the place where a model will run cannot do. No simplification adds to it, and legalizing rules act on it.
class Constraints {
 public:
  virtual ~Constraints() = default;

  // The node must be inferred.
  virtual std::vector<Violation> violations(const Node& node) const = 0;
  // Whether the node would have a kernel with its `from` data in `to`.
  virtual bool has_kernel(const Node& node, DType from, DType to) const = 0;

  // Whether its kernels add up 16-bit floats in 16 bits.
  virtual bool sums_in_half() const { return false; }
  // The opset that the model is being lowered to, where these are its limits.
  virtual std::int64_t opset_ceiling() const { return INT64_MAX; }

  bool is_violated_by(const Node& node, std::string_view about) const;
  // Whether `proposed` has a kind of violation that `present` has not.
  bool is_worse(const Node& proposed, const Node& present) const;
  // Whether computing the node now would lift an error, from it or from a reader.
  bool wants_folded(const Node& node) const;
};

}  // namespace onnxsmith
