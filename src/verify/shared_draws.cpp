#include "verify/shared_draws.h"

#include <array>
#include <cmath>
#include <numbers>
#include <random>

#include "rewrite/graph_edits.h"
#include "rewrite/node_edits.h"
#include "verify/counterparts.h"

namespace onnxsmith {
namespace {

// A prime, so that the rows of a tensor do not repeat.
constexpr std::int64_t kTableSize = 65537;

bool is_normal(const Node& node) { return node.op == Op::RandomNormal || node.op == Op::RandomNormalLike; }

std::vector<const Node*> draws_in(const Graph& graph) {
  std::vector<const Node*> draws;
  for_each_node(graph, [&](const Node& node) {
    if (is_shared_draw(node)) draws.push_back(&node);
  });
  return draws;
}

Tensor table_for(const Node& draw, size_t seed) {
  std::mt19937_64 engine(seed);
  const auto unit = [&] { return (static_cast<double>(engine() >> 41) + 0.5) * 0x1p-23; };
  std::vector<double> numbers(kTableSize);
  for (double& number : numbers) number = unit();
  // Any long run meets both ends of the range, so a small sample must too.
  numbers[2] = 1 - 0x1p-16;
  numbers[5] = 0x1p-16;
  const double mean = draw.real("mean", 0);
  const double scale = draw.real("scale", 1);
  const double low = draw.real("low", 0);
  const double high = draw.real("high", 1);
  for (double& number : numbers) {
    number = is_normal(draw) ? mean + scale * std::sqrt(-2 * std::log(number)) * std::cos(2 * std::numbers::pi * unit())
                             : std::lerp(low, high, number);
  }
  return Tensor::from_doubles(DType::float32, {kTableSize}, numbers);
}

void read_from_table(Node& draw, size_t seed) {
  Graph& graph = draw.graph();
  const auto constant = [&](Tensor tensor) { return &graph.add_constant(std::move(tensor), "draw"); };
  const auto scalar = [&](std::int64_t number) { return constant(Tensor::list(Ints{number}).reshaped({})); };
  const auto call = [&](Op op, const std::vector<Value*>& inputs, std::vector<Attribute> attributes = {}) {
    return &add_resolved_node(graph, op, inputs, std::move(attributes), "draw_", &draw).output();
  };
  const Ints* dims = draw.integers("shape");
  Value* shape = dims != nullptr ? constant(Tensor::list(*dims)) : call(Op::Shape, {&draw.input(0)});
  Value* count = call(Op::ReduceProd, {shape}, {{"keepdims", 0}});
  Value* positions = call(Op::Mod, {call(Op::Range, {scalar(0), count, scalar(1)}), scalar(kTableSize)});
  Value* numbers = call(Op::Reshape, {call(Op::Gather, {constant(table_for(draw, seed)), positions}), shape});
  const DType dtype = draw.output().dtype();
  if (is_float(dtype) && dtype != DType::float32) numbers = call(Op::Cast, {numbers}, {{"to", dtype}});
  supersede(draw, *numbers);
}

}  // namespace

bool is_shared_draw(const Node& node) {
  return is_normal(node) || node.op == Op::RandomUniform || node.op == Op::RandomUniformLike;
}

bool has_shared_draws(const Graph& graph) { return !draws_in(graph).empty(); }

void share_draws(Model& model, const Graph& original) {
  const std::vector<const Node*> draws = draws_in(model.graph());
  const std::vector<const Node*> originals = draws_in(original);
  const std::vector<const Node*> partners = counterparts(draws, originals);
  for (size_t i = 0; i < draws.size(); ++i) {
    const size_t seed = partners[i] != nullptr ? std::ranges::find(originals, partners[i]) - originals.begin() : i;
    read_from_table(model.edit(*draws[i]), seed);
  }
}

}  // namespace onnxsmith
