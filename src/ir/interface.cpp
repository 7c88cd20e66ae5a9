#include "ir/interface.h"

#include <algorithm>

#include "base/fail.h"

namespace onnxsmith {

const Value* find_input(const Graph& graph, std::string_view name) {
  const auto found = std::ranges::find(graph.inputs(), name, &Value::name);
  return found != graph.inputs().end() ? *found : nullptr;
}

std::vector<const Value*> required_inputs(const Graph& graph) {
  std::vector<const Value*> inputs(graph.inputs().begin(), graph.inputs().end());
  std::erase_if(inputs, [](const Value* input) { return input->is_initializer(); });
  return inputs;
}

std::set<std::uint32_t> ambiguous_symbols(const Graph& graph) {
  std::set<std::uint32_t> ambiguous;
  for (const Value* input : graph.inputs()) {
    std::set<std::uint32_t> seen;
    with_dims(input->declared->type, [&](const Dim& dim) {
      if (dim.symbol() != nullptr && !seen.insert(dim.symbol()->id).second) ambiguous.insert(dim.symbol()->id);
      return dim;
    });
  }
  return ambiguous;
}

const Value& input_named(const Graph& graph, const std::string& name, std::string_view source) {
  if (const Value* input = find_input(graph, name)) return *input;
  std::vector<std::string> names;
  for (const Value* input : required_inputs(graph)) names.push_back(input->name());
  fail_usage("{} names {}, which is no input of the model\n{}", source, quote(name),
             names.empty() ? "The model has no inputs." : "The nearest are " + nearest_names(name, names) + ".");
}

void check_shape_fits(const Value& input, const Ints& shape, std::string_view source) {
  Type declared = with_dims(input.declared->type, [](const Dim& dim) { return provably_less(dim, 0) ? Dim() : dim; });
  if (!declared.is_tensor()) return;
  if (element_count(shape) && !contradicts(declared, Type::tensor(declared.dtype, to_shape(shape)))) return;
  fail_usage("{} gives the input {} the shape {}, but it is {}\nGive a shape that fits.", source, quote(input.name()),
             format_dims(shape), to_string(declared));
}

}  // namespace onnxsmith
