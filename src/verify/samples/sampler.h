#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnxsmith/options.h"
#include "runtime/engine.h"
#include "targets/target.h"
#include "verify/samples/input_roles.h"
#include "verify/samples/sample_files.h"
#include "verify/samples/sample_shapes.h"

namespace onnxsmith {

struct Sample {
  Feeds feeds;
  std::string description;
};

// How to fill the inputs for which the user gave neither data nor a range.
struct Draw {
  enum class Integers { varied, ones, zeros };

  size_t index = 0;  // successive draws differ, and take the two sides of each switch in turn
  SampleRange floats{-1, 1};
  Integers integers = Integers::varied;
  bool flips_switches = true;
};

// Makes inputs for a model, the same ones for the same seed on every machine.
class Sampler {
 public:
  // Throws usage errors for options that do not fit the model.
  // With a `target`, every other draw is of the form that it would feed.
  Sampler(Model& model, const VerifyOptions& options, const Target* target);

  // One for each sample that the user gave, or a single empty one.
  const std::vector<GivenInputs>& given() const { return given_; }
  std::vector<InputShapes> shapes(const GivenInputs& given) const;
  Sample draw(const GivenInputs& given, const InputShapes& shapes, const Draw& how) const;

  // Why no input can be made, if none can.
  std::optional<std::string> obstacle() const;
  bool guesses_floats() const;
  bool guesses_integers() const;
  // Of the single bools, and single integers that are compared with constants.
  size_t switch_count() const;

 private:
  struct Input {
    const Value* value;
    DType dtype;
    InputRole role;
    std::optional<SampleRange> range;
    bool is_switch;
    std::vector<double> values;  // all that it was promised to hold
  };

  Tensor fill(const Input& input, const Ints& shape, const Draw& how, size_t switch_index) const;

  Model& model_;
  std::uint64_t seed_;
  const Target* target_;
  std::vector<Input> inputs_;
  InputShapes fixed_shapes_;
  std::vector<GivenInputs> given_;
};

}  // namespace onnxsmith
