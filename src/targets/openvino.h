#pragma once

#include <set>

#include "targets/target.h"

namespace onnxsmith {

// What OpenVINO's ONNX front end converts and its CPU plugin compiles. Its table lists the operators that have a
// converter, which serves every opset.
class OpenVino : public Target {
 public:
  OpenVino();

  std::string source() const override { return source_; }
  std::vector<Violation> violations(const Node& node) const override;
  bool has_kernel(const Node& node, DType from, DType to) const override;
  void examine_model(Model& model, const FileFacts& file, std::vector<Finding>& findings) const override;
  std::int64_t newest_loadable_opset() const override;
  bool is_onnx_runtime() const override { return false; }

 private:
  bool has_converter(const Node& node) const { return operators_.contains(node.qualified_type()); }

  std::string source_;
  std::set<std::string_view> operators_;
};

// The restrictions of single operators, on a node that has a converter.
void examine_openvino_operator(const Node& node, std::vector<Violation>& violations);

}  // namespace onnxsmith
