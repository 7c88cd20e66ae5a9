#include "verify/pinned_draws.h"

#include <cmath>

namespace onnxsmith {
namespace {

bool is_normal(const Node& node) { return node.op == Op::RandomNormal || node.op == Op::RandomNormalLike; }
bool is_uniform(const Node& node) { return node.op == Op::RandomUniform || node.op == Op::RandomUniformLike; }

void set(Node& node, const std::string& name, float number) {
  std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  node.attributes.emplace_back(name, number);
}

}  // namespace

bool is_pinned(const Node& node) { return is_normal(node) || is_uniform(node); }

bool has_draws_to_pin(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (is_pinned(node)) return true;
  }
  return false;
}

void pin_draws(Graph& graph) {
  // Off the middle, which is often a 0 or a threshold.
  constexpr float kOffset = 0.625F;
  // A runtime may insist on a positive scale.
  constexpr float kNoSpread = 1e-30F;
  for (Node& node : graph.nodes()) {
    if (is_normal(node)) {
      set(node, "mean", node.real("mean", 0) + kOffset * node.real("scale", 1));
      set(node, "scale", kNoSpread);
    } else if (is_uniform(node)) {
      const float number = std::lerp(node.real("low", 0), node.real("high", 1), kOffset);
      for (const char* bound : {"low", "high"}) set(node, bound, number);
    }
  }
}

}  // namespace onnxsmith
