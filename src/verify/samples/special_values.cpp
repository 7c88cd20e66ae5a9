#include "verify/samples/special_values.h"

#include <algorithm>
#include <cmath>

#include "ops/traits.h"
#include "verify/samples/input_roles.h"

namespace onnxsmith {
namespace {

void note_keys(const Node& node, SpecialValues& found) {
  for (const Attribute& attribute : node.attributes) {
    const std::string& name = attribute.name;
    if (!name.starts_with("keys_") && !name.starts_with("cats_") && !name.starts_with("pool_") &&
        name != "classes_strings" && name != "stopwords")
      continue;
    found.words.insert(found.words.end(), attribute.strings.begin(), attribute.strings.end());
    found.categories.insert(found.categories.end(), attribute.ints.begin(), attribute.ints.end());
    found.numbers.insert(found.numbers.end(), attribute.floats.begin(), attribute.floats.end());
    for (const auto& stored : attribute.tensors) {
      const Tensor& keys = stored.tensor;
      if (keys.dtype() == DType::string) std::ranges::copy(keys.strings(), std::back_inserter(found.words));
      if (is_integer(keys.dtype())) std::ranges::copy(keys.ints(), std::back_inserter(found.categories));
      if (is_float(keys.dtype())) std::ranges::copy(keys.doubles(), std::back_inserter(found.numbers));
    }
  }
}

void note_operands(const Node& node, SpecialValues& found) {
  constexpr std::uint64_t kLongestList = 64;
  constexpr double kLargestBound = 1e6;
  const bool is_bound = node.op == Op::Min || node.op == Op::Max || node.op == Op::Clip;
  if (!is_bound && !is_comparison(node.op)) return;
  for (const Value* operand : node.inputs()) {
    const Tensor* constant = operand != nullptr ? operand->constant() : nullptr;
    if (constant == nullptr || constant->count() > kLongestList) continue;
    if (constant->dtype() == DType::string) std::ranges::copy(constant->strings(), std::back_inserter(found.words));
    if (!is_arithmetic(constant->dtype())) continue;
    for (const double number : constant->doubles()) {
      if (!is_bound) found.numbers.push_back(number);
      // The bounds of floats are among their landmarks.
      if (is_bound && is_integer(constant->dtype()) && number > 0 && number <= kLargestBound)
        found.numbers.insert(found.numbers.end(), {number, std::ceil(1.5 * number)});
    }
  }
}

void note_missing_numbers(const Node& node, SpecialValues& found) {
  const Ints* tracks = node.integers("nodes_missing_value_tracks_true");
  if (node.op == Op::IsNaN || (tracks != nullptr && std::ranges::count(*tracks, 1) > 0)) found.may_be_nan = true;
  if (node.op_type != "Imputer") return;
  found.numbers.push_back(is_float(node.input(0).dtype())
                              ? node.real("replaced_value_float", 0)
                              : static_cast<double>(node.integer("replaced_value_int64", 0)));
}

template <class Element>
void drop_repeats(std::vector<Element>& elements) {
  std::ranges::sort(elements);
  elements.erase(std::ranges::unique(elements).begin(), elements.end());
}

}  // namespace

SpecialValues special_values_of(std::span<const Value* const> inputs) {
  SpecialValues found;
  for (const Value* input : inputs) {
    for (const Use& use : uses_reached_by(*input)) {
      const Node& node = *use.node;
      note_keys(node, found);
      note_operands(node, found);
      note_missing_numbers(node, found);
      if (node.op_type == "Binarizer") found.numbers.push_back(node.real("threshold", 0));
      if (node.op_type.starts_with("TreeEnsemble")) found.meets_trees = true;
    }
  }
  if (std::erase_if(found.numbers, [](double number) { return std::isnan(number); }) > 0) found.may_be_nan = true;
  drop_repeats(found.words);
  drop_repeats(found.categories);
  drop_repeats(found.numbers);
  return found;
}

}  // namespace onnxsmith
