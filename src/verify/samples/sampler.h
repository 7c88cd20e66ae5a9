#pragma once

#include "ir/renaming.h"
#include "onnxsmith/options.h"
#include "targets/target.h"
#include "verify/samples/input_roles.h"
#include "verify/samples/input_scales.h"
#include "verify/samples/sample.h"
#include "verify/samples/sample_files.h"
#include "verify/samples/sample_shapes.h"
#include "verify/samples/special_values.h"
#include "verify/samples/textures.h"

namespace onnxsmith {

// How to fill the inputs for which the user gave neither data nor a range.
struct Draw {
  enum class Integers {
    varied,
    ones,
    zeros,
    notable,  // every other one is an end of the table, or a number that the graph compares with
    sweep,    // the rows of the table from `first_row` on, each once
  };
  enum class Scale {
    plain,    // `floats`
    derived,  // what the graph expects, or else `floats`
    guessed,  // also what tiny weights suggest
    pixels,   // from 0 to 255 in pictures
  };

  enum class Quirk {
    none,
    special_numbers,  // among the others
    missing_numbers,  // NaN, where the graph looks for it
    left_padding,
  };

  size_t index = 0;  // successive draws differ, and take the two sides of each switch in turn
  SampleRange floats{-1, 1};
  Integers integers = Integers::varied;
  bool flips_switches = true;
  Scale scale = Scale::plain;
  Quirk quirk = Quirk::none;
  bool has_waves = false;
  bool overrides_defaults = false;
  std::int64_t first_row = 0;
  // By the input's name: the ids to put in it.
  std::map<std::string, Ints> ids;
  // Another salt gives another sample of the same kind.
  std::uint64_t salt = 0;
};

// All that makes one sample.
struct Recipe {
  GivenInputs given;
  InputShapes shapes;
  Draw how;
  SampleRole role = SampleRole::core;
  std::string_view kind;  // for its description
};

// The model that the sampled one is compared with, where that is known from the start.
struct OtherModel {
  const Graph* graph = nullptr;
  Renaming names;    // of its inputs
  InputShapes dims;  // those that it has fixed
};

// Makes inputs for a model, the same ones for the same seed on every machine.
class Sampler {
 public:
  struct Input {
    const Value* value;
    DType dtype;
    InputRole role;
    std::optional<InputScale> scale;
    SpecialValues special;
    std::optional<SampleRange> range;
    // A single bool, or a single integer that is compared with constants.
    bool is_switch;
    std::vector<double> values;  // all that it was promised to hold
  };

  // Throws usage errors for options that do not fit the model. With a `target`, every other draw is of the form that it
  // would feed.
  Sampler(Model& model, const VerifyOptions& options, const Target* target, const OtherModel& other);

  Model& model() const { return model_; }
  const Graph* other_graph() const { return other_graph_; }
  // Those that have no default.
  const std::vector<Input>& inputs() const { return inputs_; }
  // Those that have one, and are small enough to be settings and no weights.
  const std::vector<const Value*>& settings() const { return settings_; }
  const std::vector<Cache>& caches() const { return caches_; }
  // One for each sample that the user gave.
  const std::vector<GivenInputs>& given() const { return given_; }
  // The dims that flags and the given data have settled.
  InputShapes fixed_shapes(const GivenInputs& given) const;
  Sample draw(const Recipe& recipe) const;

  // Why no input can be made, if none can.
  std::optional<std::string> obstacle() const;
  bool may_take_pixels(const Input& input) const;
  bool guesses_floats() const;
  bool guesses_integers() const;
  size_t switch_count() const;

 private:
  // What the masks, positions and lengths of one sample must agree with.
  struct Lengths {
    std::int64_t cached = 0;
    std::optional<std::int64_t> fresh;
  };

  Lengths lengths_in(const InputShapes& shapes) const;
  Tensor fill(const Input& input, const Recipe& recipe, const Lengths& lengths, size_t switch_index, size_t item) const;
  std::optional<std::vector<double>> bookkeeping(const Input& input, const Ints& shape, const Draw& how,
                                                 const Lengths& lengths, Dice& dice) const;

  Model& model_;
  const Graph* other_graph_;
  std::uint64_t seed_;
  const Target* target_;
  std::vector<Input> inputs_;
  std::vector<const Value*> settings_;
  std::vector<Cache> caches_;
  const Value* tokens_;
  InputShapes fixed_shapes_;
  std::vector<GivenInputs> given_;
};

}  // namespace onnxsmith
