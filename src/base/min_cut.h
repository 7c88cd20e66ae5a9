#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace onnxsmith {

// Finds the cheapest set of edges that parts a source from a sink, by Dinic's algorithm.
class MinCut {
 public:
  static constexpr size_t kSource = 0;
  static constexpr size_t kSink = 1;
  static constexpr std::int64_t kUncuttable = std::int64_t{1} << 60;

  size_t add_vertex();
  void add_edge(size_t from, size_t to, std::int64_t cost);

  // For each vertex, whether it lies on the sink's side. Of several cheapest cuts, that side is the smallest.
  std::vector<bool> sink_side();

 private:
  struct Edge {
    size_t to;
    std::int64_t room;
  };

  std::vector<int> distances_to_sink() const;
  void saturate(const std::vector<int>& distances);

  std::vector<Edge> edges_;  // each beside its reverse
  std::vector<std::vector<size_t>> leaving_ = std::vector<std::vector<size_t>>(2);
};

}  // namespace onnxsmith
