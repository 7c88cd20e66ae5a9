#pragma once

#include <vector>

#include "ir/model.h"
#include "runtime/rounding.h"

namespace onnxsmith {

// Makes a model with 16-bit floats one that computes in float32 and rounds after every operator. With `sums_in_half`,
// each layer also gets the error of a 16-bit accumulator.
void simulate_halves(Model& model, bool sums_in_half);

// Makes a run note the magnitude of each float32 value that the model computes or takes, in subgraphs too.
void watch_magnitudes(Model& model);

struct Misfit {
  enum class Kind { overflows, vanishes, never_run };

  const Value* value;
  Kind kind;
};

// The values whose magnitudes leave float16 no room for other inputs. Also those of the `watched` type in a
// branch that never ran, if that lies within a subgraph, where it cannot be run on its own.
std::vector<Misfit> misfits_of_float16(const Model& model, const Magnitudes& magnitudes, DType watched);

// Adds those of another run.
void merge_magnitudes(Magnitudes& all, const Magnitudes& more);

}  // namespace onnxsmith
