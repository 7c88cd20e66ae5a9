#pragma once

namespace onnxsmith {

// How much an engine does to a model as it loads it. OpenVINO always optimises the graph, and these only say how
// freely it may lower the precision.
enum class Optimization {
  none,
  graph,     // its default graph optimisations, which have faults of their own
  deployed,  // it also packs the weights, which takes memory. Only then do quantized kernels round as they do in use
  timed,     // it also keeps its memory between runs, and its threads awake within one
};

}  // namespace onnxsmith
