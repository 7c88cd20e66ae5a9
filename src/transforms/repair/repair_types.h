#pragma once

#include "infer/inferrer.h"
#include "rewrite/journal.h"

namespace onnxsmith {

inline constexpr RuleInfo kRestoreFloat32{
    "restore-float32", "an input that must be float32, such as the scales of a Resize, is widened again",
    Fidelity::assumed, Phase::repair};
inline constexpr RuleInfo kCastMixedFloats{"cast-mixed-floats",
                                           "a Cast goes where two float types meet in one operator or at an output",
                                           Fidelity::assumed, Phase::repair};

inline constexpr RuleInfo kCastMixedTypes{
    "cast-mixed-types", "a Cast goes where an integer meets another type, or stands where another is needed",
    Fidelity::assumed, Phase::repair};

// Mends what precision converters and exporters leave behind, one node at a time, as inference reaches it.
class TypeRepair {
 public:
  TypeRepair(Inferrer& inferrer, Journal& journal) : inferrer_(inferrer), journal_(journal) {}

  // The node's inputs must be inferred.
  void repair_inputs(Node& node);
  // Gives the outputs of the main graph their declared float types, and the branches of each If the same ones.
  void repair_outputs(Model& model);

 private:
  void restore_float32(Node& node);
  void unify_group(Node& node, int group);
  void promote_group(Node& node, int group);
  void widen_integers(Node& node);
  void convert_input(Node& reader, size_t slot, DType dtype);
  void convert_output(Graph& graph, size_t slot, DType dtype);
  Value& add_cast(Value& value, DType dtype, Graph& graph, Node* before);

  Inferrer& inferrer_;
  Journal& journal_;
  // By the ids of the value and of the reading graph's result node, and the type.
  std::map<std::tuple<std::uint32_t, std::uint32_t, DType>, Value*> conversions_;
};

}  // namespace onnxsmith
