#pragma once

#include "infer/shape_rules.h"
#include "ops/runtime_schema.h"

// Shapes and types for the operators of the runtime, and for those of ai.onnx.ml that libonnx leaves open.
namespace onnxsmith {

// Null for an operator that has none.
ShapeRule shape_rule_by_name(const Node& node);

// Whether the node's outputs are inferred, so that no declaration of them is needed.
inline bool is_inferred(const Node& node) { return is_standard_operator(node) || shape_rule_by_name(node) != nullptr; }

// Of an output whose type no input shares. Undefined where it is not known.
DType runtime_output_dtype(const Node& node, size_t output);

// The permutation that a FusedMatMul, or one of its kind, applies to an operand.
Ints fused_operand_order(const Node& node, size_t slot, std::int64_t rank);
bool is_fused_operand_turned(const Node& node, size_t slot);
// False where an operand is turned beside a vector, or beside one of unknown rank. The kernel then drops some flags.
bool has_clear_operand_order(const Node& node);

}  // namespace onnxsmith
