#include "ops/strict_inference.h"

#include <onnx/checker.h>
#include <onnx/shape_inference/implementation.h>

#include "base/text.h"

namespace onnxsmith {
namespace {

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
    onnx::checker::check_model(model, true);
    onnx::shape_inference::InferShapes(model, onnx::OpSchemaRegistry::Instance(),
                                       onnx::ShapeInferenceOptions(false, 1, false));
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
