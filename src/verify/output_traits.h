#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ir/model.h"
#include "runtime/runtime_value.h"

// What the graph says about how an output can be compared.
namespace onnxsmith {

// By value id, for the values of the main graph.
struct Dependence {
  explicit Dependence(const Model& model);

  std::vector<bool> on_inputs;
  std::vector<bool> on_chance;
};

// Whether it comes, moved about at most, from a Sigmoid, a Softmax or the like, whose natural scale is 1.
bool is_squashed(const Value& value);

// Whether each element is a probability of its own, as from a Sigmoid.
bool holds_probabilities(const Value& value);

// By its last operator or by its name. A layer with one row for each sample is taken for a classifier's head.
bool holds_class_scores(const Value& output);

// Whether what a value held over some runs would show a wrong model: not if it was empty, constant, all NaN, or,
// being squashed, saturated.
bool is_informative(const Value& value, std::span<const RuntimeValue* const> results);

// The nearest few float values before `value` that depend on the inputs and pass the test.
std::vector<const Value*> values_before(const Value& value, const Dependence& dependence,
                                        const std::function<bool(const Value&)>& test);

}  // namespace onnxsmith
