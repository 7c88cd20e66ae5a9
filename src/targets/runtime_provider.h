#pragma once

#include "targets/kernel_table.h"
#include "targets/target.h"

namespace onnxsmith {

// ONNX Runtime on the CPU, which also takes whatever another provider leaves.
class Cpu : public Target {
 public:
  explicit Cpu(std::string_view table = "cpu") : table_(table) {}

  std::string source() const override { return std::string(table_.source()); }
  std::vector<Violation> violations(const Node& node) const override;
  bool has_kernel(const Node& node, DType from, DType to) const override { return table_.has_kernel(node, from, to); }
  void examine_model(Model& model, const FileFacts& file, std::vector<Finding>& findings) const override;

  std::int64_t newest_loadable_opset() const override;
  bool has_runtime_fusions() const override { return true; }

  // In its own types, or with float16 widened.
  bool can_run(const Node& node) const;
  bool can_run(const Node& node, DType from, DType to) const {
    return has_kernel(node, from, to) || (to == DType::float16 && has_kernel(node, from, DType::float32));
  }

 private:
  KernelTable table_;
};

// A target's limits, less what the CPU cannot run: there a model is verified, and there the left-over nodes go.
class AlsoOnCpu : public Constraints {
 public:
  explicit AlsoOnCpu(const Constraints& target) : target_(target) {}

  std::vector<Violation> violations(const Node& node) const override;
  bool has_kernel(const Node& node, DType from, DType to) const override;
  bool sums_in_half() const override { return target_.sums_in_half(); }

 private:
  const Constraints& target_;
  Cpu cpu_;
};

// One of ONNX Runtime's GPU providers. Its table may be older than the user's runtime, so a gap in it is a warning.
class GpuProvider : public Target {
 public:
  explicit GpuProvider(std::string_view table) : table_(table) {}

  std::string source() const override { return std::string(table_.source()); }
  std::vector<Violation> violations(const Node& node) const override;
  bool has_kernel(const Node& node, DType from, DType to) const override { return table_.has_kernel(node, from, to); }
  void examine_model(Model& model, const FileFacts& file, std::vector<Finding>& findings) const override {
    cpu_.examine_model(model, file, findings);
  }
  std::int64_t newest_loadable_opset() const override { return cpu_.newest_loadable_opset(); }
  QuantizedKernels quantized_kernels() const override { return QuantizedKernels::blocks; }
  bool has_runtime_fusions() const override { return true; }

 protected:
  // About a node that the table has a kernel for.
  virtual void examine_kernel(const Node& /*node*/, std::vector<Violation>& /*violations*/) const {}

 private:
  KernelTable table_;
  Cpu cpu_;
};

class Cuda : public GpuProvider {
 public:
  Cuda() : GpuProvider("cuda") {}
};

class DirectMl : public GpuProvider {
 public:
  DirectMl() : GpuProvider("directml") {}
  bool sums_in_half() const override { return true; }
  bool has_runtime_fusions() const override { return false; }

 private:
  void examine_kernel(const Node& node, std::vector<Violation>& violations) const override;
};

}  // namespace onnxsmith
