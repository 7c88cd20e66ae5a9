#pragma once

namespace onnx {
class OpSchema;
struct InferenceContext;
}  // namespace onnx

namespace onnxsmith {

// libonnx's inference trusts some attributes and operands. Where those are invalid it divides by zero, reads out of
// bounds or runs out of memory, so this must come first. It throws what the inference itself would.
void guard_inference(const onnx::OpSchema& schema, onnx::InferenceContext& context);

}  // namespace onnxsmith
