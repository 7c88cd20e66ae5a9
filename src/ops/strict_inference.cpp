#include "ops/strict_inference.h"

#include <onnx/checker.h>
#include <onnx/shape_inference/implementation.h>

#include "base/text.h"
#include "ops/inference_guard.h"

namespace onnxsmith {
namespace {

class GuardedSchemas final : public onnx::ISchemaRegistry {
 public:
  const onnx::OpSchema* GetSchema(const std::string& name, int opset, const std::string& domain) const override {
    const onnx::OpSchema* source = onnx::OpSchemaRegistry::Schema(name, opset, domain);
    if (source == nullptr || !source->has_type_and_shape_inference_function()) return source;
    return &copies_.try_emplace(source, *source)
                .first->second.TypeAndShapeInferenceFunction([source](onnx::InferenceContext& context) {
                  guard_inference(*source, context);
                  source->GetTypeAndShapeInferenceFunction()(context);
                });
  }

 private:
  mutable std::map<const onnx::OpSchema*, onnx::OpSchema> copies_;
};

StrictValue value_of(const onnx::TypeProto& type) {
  StrictValue value{dtype_from_code(type.tensor_type().elem_type())};
  if (type.tensor_type().has_shape()) value.shape.emplace();
  for (const auto& dim : type.tensor_type().shape().dim()) {
    if (!dim.has_dim_value()) return {value.dtype};
    value.shape->push_back(dim.dim_value());
  }
  return value;
}

}  // namespace

StrictResult infer_strictly(const std::string& bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) return {"it is not a binary model"};
  try {
    onnx::checker::check_model(model);
    // With the types checked, this is the inference of the checker's full check, and it gives the same shapes.
    const GuardedSchemas schemas;
    onnx::shape_inference::InferShapes(model, &schemas, onnx::ShapeInferenceOptions(true, 1, false));
  } catch (const std::exception& error) {
    constexpr size_t kLongest = 200;
    return {"ONNX's checker or strict inference fails: " +
            printable(split(error.what(), '\n').front().substr(0, kLongest))};
  }
  StrictResult result;
  for (const auto* list : {&model.graph().input(), &model.graph().output(), &model.graph().value_info()}) {
    for (const onnx::ValueInfoProto& info : *list) {
      if (!result.values.try_emplace(info.name(), value_of(info.type())).second) result.repeated_name = info.name();
    }
  }
  for (const onnx::NodeProto& node : model.graph().node()) {
    for (const std::string& name : node.output()) result.values.try_emplace(name);
  }
  result.values.erase("");
  return result;
}

}  // namespace onnxsmith
