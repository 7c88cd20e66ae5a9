#include "analysis/figures.h"

#include <algorithm>

#include "analysis/cost.h"
#include "infer/runtime_shapes.h"
#include "ops/operands.h"

namespace onnxsmith {
namespace {

Figure waiting_for(std::string what) { return {std::nullopt, {std::move(what)}}; }

Figure figure_of(const Dim& dim, const Node& node) {
  if (dim.constant() >= 0) return {*dim.constant()};
  Figure figure;
  dim.any_symbol([&](const Symbol& symbol) {
    figure.depends_on.push_back(!symbol.is_input ? "the data" : symbol.is_placeholder ? "an unnamed dim" : symbol.name);
    figure.depends_on_input_dims = figure.depends_on_input_dims || symbol.is_input;
    return false;
  });
  return figure.depends_on.empty() ? waiting_for(is_inferred(node) ? "an unknown shape" : "an unknown operator")
                                   : figure;
}

template <class Combine>
Figure combined(Figure a, const Figure& b, Combine combine) {
  for (const std::string& name : b.depends_on) {
    if (std::ranges::count(a.depends_on, name) == 0) a.depends_on.push_back(name);
  }
  a.depends_on_input_dims = a.depends_on_input_dims || b.depends_on_input_dims;
  a.value = a.value && b.value ? std::optional(combine(*a.value, *b.value)) : std::nullopt;
  return a;
}

Figure operator+(Figure a, const Figure& b) { return combined(std::move(a), b, std::plus()); }
Figure operator*(Figure a, const Figure& b) { return combined(std::move(a), b, std::multiplies()); }
Figure larger(Figure a, const Figure& b) {
  return combined(std::move(a), b, [](std::uint64_t x, std::uint64_t y) { return std::max(x, y); });
}

Figure bytes_of(const Value& value) {
  if (value.is_output() || value.producer()->op == Op::Constant) return {0};
  if (const std::optional<std::uint64_t> bytes = static_bytes(value.type); bytes && value.dtype() != DType::string)
    return {bytes};
  if (value.dtype() == DType::string || value.type.element) return waiting_for("the data");
  return figure_of(value.shape() != nullptr && value.dtype() != DType::undefined ? product(*value.shape()) : Dim(),
                   *value.producer());
}

Figure runs_of_body(const Node& node) {
  if (node.op == Op::If) return {1};
  if (node.op != Op::Loop) return waiting_for("the length of a loop");
  const Graph& body = *node.subgraph("body");
  const Value* going = !body.outputs().empty() ? body.outputs().front() : nullptr;
  while (going != nullptr && going->producer_if(Op::Identity) != nullptr) going = &going->producer()->input(0);
  const bool starts = node.optional_input(1) == nullptr || ints_in(&node.input(1)) == Ints{1};
  const bool goes_on = ints_in(going) == Ints{1} || (body.inputs().size() > 1 && going == body.inputs()[1]);
  const Shape count = dims_in(node.optional_input(0)).value_or(Shape());
  return starts && goes_on && count.size() == 1 && count.front().is_known() ? figure_of(count.front(), node)
                                                                            : waiting_for("the length of a loop");
}

}  // namespace

RunFigures figures_of(const Graph& graph) {
  std::vector<std::uint32_t> readers_left(graph.model().value_id_limit());
  for (const Node& node : graph.nodes()) {
    for (const Value* value : dependencies(node)) ++readers_left[value->id()];
  }
  RunFigures figures{{0}, {0}, {0}};
  std::uint64_t live = 0;
  std::uint64_t unsized = 0;
  const auto release = [&](const Value* value) {
    if (value == nullptr || readers_left[value->id()] > 0 || value->producer() == nullptr || &value->graph() != &graph)
      return;
    const std::optional<std::uint64_t> bytes = bytes_of(*value).value;
    if (bytes) {
      live -= *bytes;
    } else {
      --unsized;
    }
  };
  for (const Node& node : graph.nodes()) {
    RunFigures inner{{0}, {0}, {0}};
    for (const Graph* subgraph : node.subgraphs()) {
      const RunFigures each = figures_of(*subgraph);
      inner = {larger(inner.macs, each.macs), larger(inner.intermediate_bytes, each.intermediate_bytes),
               larger(inner.peak_bytes, each.peak_bytes)};
    }
    const Figure runs = node.subgraphs().empty() ? Figure{0} : runs_of_body(node);
    figures.macs = figures.macs + figure_of(node.schema != nullptr ? multiply_adds(node) : Dim(), node) +
                   (inner.macs.value == 0 ? inner.macs : inner.macs * runs);
    figures.intermediate_bytes = figures.intermediate_bytes + inner.intermediate_bytes * runs;
    for (const Value* output : node.outputs()) {
      const Figure bytes = output != nullptr ? bytes_of(*output) : Figure{0};
      figures.intermediate_bytes = figures.intermediate_bytes + bytes;
      figures.peak_bytes = larger(figures.peak_bytes, bytes);
      if (bytes.value) {
        live += *bytes.value;
      } else {
        ++unsized;
      }
    }
    const Figure now = Figure{live} + inner.peak_bytes;
    figures.peak_bytes = larger(figures.peak_bytes, now);
    figures.live_bytes.push_back(unsized == 0 ? now.value : std::nullopt);
    std::ranges::for_each(node.outputs(), release);
    for (const Value* value : dependencies(node)) {
      --readers_left[value->id()];
      release(value);
    }
  }
  return figures;
}

}  // namespace onnxsmith
