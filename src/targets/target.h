#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "ops/strict_inference.h"
#include "rewrite/constraints.h"

namespace onnxsmith {

// What is known of a model beyond its graph.
struct FileFacts {
  std::vector<const Node*> twin_branches;  // as ReadNotes has them
  std::uint64_t bytes;                     // data files included
  std::uint64_t largest_file;
  std::function<std::string()> read;  // as a binary model
};

struct Scored {
  NeuroGolfScore score;
  std::map<std::string, StrictValue> values;
};

// What a contest makes of a model.
class Scorer {
 public:
  virtual ~Scorer() = default;

  // Of a model as it is stored, without repairs. The model need not be resolved; if it is, missing kernels count.
  virtual Scored score(Model& model, const FileFacts& file) const = 0;
};

// The quantized operators that a place runs fast.
enum class QuantizedKernels {
  cpu,       // ONNX Runtime's integer kernels
  blocks,    // MatMulNBits
  tensorrt,  // symmetric QuantizeLinear and DequantizeLinear
};

// A place where models run: a table of operators, and its violations. Safe to use from many threads.
class Target : public Constraints {
 public:
  // Where its table comes from.
  virtual std::string source() const = 0;
  // The findings that do not make one rewrite better than another.
  virtual void examine_model(Model& model, const FileFacts& file, std::vector<Finding>& findings) const = 0;
  // A model of a later opset is reported as unsupported, and lowering it to this one is the fix.
  virtual std::int64_t newest_loadable_opset() const = 0;

  // Whether each reader of a value needs a QuantizeLinear and a DequantizeLinear of its own, to be fused with.
  virtual bool needs_repeated_quantizers() const { return false; }
  virtual QuantizedKernels quantized_kernels() const { return QuantizedKernels::cpu; }
  virtual bool takes_4_bits() const { return true; }
  // Whether it needs the shapes of inner values to be declared.
  virtual bool needs_value_info() const { return false; }
  // Whether it is ONNX Runtime or one of its providers, and so loads a model through that optimiser.
  virtual bool is_onnx_runtime() const { return true; }
  // Whether it has kernels for MultiHeadAttention and RotaryEmbedding of com.microsoft.
  virtual bool has_runtime_fusions() const { return false; }
  // Null unless the place gives points.
  virtual const Scorer* scorer() const { return nullptr; }
  // The zeros and ones of an input as the place would feed it, if it has a form of its own for this shape.
  virtual std::optional<std::vector<double>> draw_sample(const Ints& /*shape*/,
                                                         const std::function<std::uint64_t()>& /*random*/) const {
    return std::nullopt;
  }
};

struct NamedTarget {
  std::string name;  // with its version
  std::shared_ptr<const Target> target;

  const Scorer* scorer() const { return target ? target->scorer() : nullptr; }
};

// Empty for an empty name. An unknown one is a usage error.
NamedTarget find_target(const std::string& name);

}  // namespace onnxsmith
