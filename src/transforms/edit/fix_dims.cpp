#include "transforms/edit/fix_dims.h"

#include <algorithm>

#include "base/fail.h"
#include "ir/interface.h"

namespace onnxsmith {
namespace {

using Sizes = std::map<std::string, std::int64_t>;

std::vector<std::string> dim_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const Value* input : graph.inputs()) {
    with_dims(input->declared->type, [&](const Dim& dim) {
      if (dim.symbol() != nullptr && std::ranges::count(names, dim.symbol()->name) == 0)
        names.push_back(dim.symbol()->name);
      return dim;
    });
  }
  return names;
}

void check_dims(const Graph& graph, const Sizes& sizes) {
  const std::vector<std::string> names = dim_names(graph);
  for (const auto& [name, size] : sizes) {
    if (size < 0) fail_usage("--dim gives {} the size {}\nGive a size of at least 0.", quote(name), size);
    if (std::ranges::count(names, name) > 0) continue;
    fail_usage("--dim names {}, which is no dim of the model's inputs\n{}", quote(name),
               names.empty() ? "They have no named dims; --input-shape fixes unnamed ones."
                             : "The nearest are " + nearest_names(name, names) + ".");
  }
}

// They were worked out from the old sizes of the inputs, and the runtime would believe those that inference cannot
// check.
void forget_declared_sizes(Graph& main) {
  const auto forget = [](Declaration& declared) {
    declared.type = with_dims(declared.type, [](const Dim& dim) { return dim.constant() ? Dim() : dim; });
  };
  for_each_graph(main, [&](Graph& graph) {
    for (OutputSlot& slot : graph.output_slots) forget(slot.declared);
    for_each_value(graph, [&](Value& value) {
      if (value.declared && !(graph.is_main() && value.is_input())) forget(*value.declared);
    });
  });
}

// A named dim has one size in all inputs, unless one input gives the name to dims that differ.
void note_named_dims(const Value& input, const Ints& shape, const OptimizeOptions& options, Sizes& sizes) {
  const Shape declared = input.declared->type.shape.value_or(Shape());
  const std::set<std::uint32_t> ambiguous = ambiguous_symbols(input.graph());
  for (size_t axis = 0; axis < declared.size(); ++axis) {
    const Symbol* symbol = declared[axis].symbol();
    if (symbol == nullptr || symbol->is_placeholder) continue;
    // An input that has the name once says nothing about one that has it twice.
    bool has_one_size = !ambiguous.contains(symbol->id) || std::ranges::count(declared, declared[axis]) > 1;
    for (size_t other = 0; other < declared.size(); ++other)
      has_one_size = has_one_size && (declared[other] != declared[axis] || shape[other] == shape[axis]);
    if (!has_one_size && !options.dims.contains(symbol->name)) continue;
    const std::int64_t size = sizes.try_emplace(symbol->name, shape[axis]).first->second;
    if (size != shape[axis])
      fail_usage("the dim {} is given both as {} and as {}\nGive it one size.", quote(symbol->name), size, shape[axis]);
  }
}

}  // namespace

void fix_input_dims(Context& context, const OptimizeOptions& options) {
  Graph& graph = context.model.graph();
  Sizes sizes = options.dims;
  check_dims(graph, sizes);
  for (const auto& [name, shape] : options.input_shapes) {
    const Value& input = input_named(graph, name, "--input-shape");
    if (!input.declared->type.is_tensor())
      fail_usage("--input-shape names {}, which is no tensor\nUse --dim for its named dims.", quote(name));
    // A static size may be replaced. Whether the graph allows that shows when it is inferred.
    const std::optional<Shape>& declared = input.declared->type.shape;
    if (input.is_initializer() || !declared || declared->size() != shape.size() || !element_count(shape))
      check_shape_fits(input, shape, "--input-shape");
    note_named_dims(input, shape, options, sizes);
  }
  bool replaces_static_size = false;
  for (Value* input : graph.inputs()) {
    const auto given = options.input_shapes.find(input->name());
    Type& type = input->declared->type;
    bool changed = given != options.input_shapes.end() && type.shape != to_shape(given->second);
    if (changed && contradicts(with_dims(type, [](const Dim& dim) { return dim.constant() >= 0 ? dim : Dim(); }),
                               Type::tensor(type.dtype, to_shape(given->second))))
      replaces_static_size = true;
    if (changed) type.shape = to_shape(given->second);
    type = with_dims(type, [&](const Dim& dim) {
      const auto size = dim.symbol() != nullptr ? sizes.find(dim.symbol()->name) : sizes.end();
      changed = changed || size != sizes.end();
      return size != sizes.end() ? Dim(size->second) : dim;
    });
    if (changed) context.journal.record(kFixDims, input->name());
  }
  if (replaces_static_size) forget_declared_sizes(graph);
}

void fix_output_dims(Model& model) {
  Graph& graph = model.graph();
  for (size_t slot = 0; slot < graph.visible_output_count(); ++slot) {
    std::optional<Shape>& declared = graph.output_slots[slot].declared.type.shape;
    const Shape* inferred = graph.outputs()[slot]->shape();
    for (size_t axis = 0;
         declared && inferred != nullptr && declared->size() == inferred->size() && axis < inferred->size(); ++axis) {
      if ((*inferred)[axis].constant()) (*declared)[axis] = (*inferred)[axis];
    }
  }
}

}  // namespace onnxsmith
