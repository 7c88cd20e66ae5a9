#include "base/min_cut.h"

#include <algorithm>

namespace onnxsmith {

size_t MinCut::add_vertex() {
  leaving_.emplace_back();
  return leaving_.size() - 1;
}

void MinCut::add_edge(size_t from, size_t to, std::int64_t cost) {
  leaving_[from].push_back(edges_.size());
  edges_.push_back({to, cost});
  leaving_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

// Along edges that have room left; -1 where there is no such path.
std::vector<int> MinCut::distances_to_sink() const {
  std::vector<int> distances(leaving_.size(), -1);
  distances[kSink] = 0;
  std::vector<size_t> reached{kSink};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const size_t edge : leaving_[reached[i]]) {
      const size_t from = edges_[edge].to;
      if (edges_[edge ^ 1].room == 0 || distances[from] >= 0) continue;
      distances[from] = distances[reached[i]] + 1;
      reached.push_back(from);
    }
  }
  return distances;
}

void MinCut::saturate(const std::vector<int>& distances) {
  std::vector<size_t> tried(leaving_.size());
  std::vector<size_t> path;
  while (true) {
    const size_t vertex = path.empty() ? kSource : edges_[path.back()].to;
    if (vertex == kSink) {
      const auto narrowest = std::ranges::min_element(path, {}, [&](size_t edge) { return edges_[edge].room; });
      const std::int64_t flow = edges_[*narrowest].room;
      for (const size_t edge : path) {
        edges_[edge].room -= flow;
        edges_[edge ^ 1].room += flow;
      }
      path.erase(narrowest, path.end());
    } else if (tried[vertex] < leaving_[vertex].size()) {
      const size_t edge = leaving_[vertex][tried[vertex]];
      const bool leads_on = edges_[edge].room > 0 && distances[edges_[edge].to] == distances[vertex] - 1;
      if (leads_on) {
        path.push_back(edge);
      } else {
        ++tried[vertex];
      }
    } else if (path.empty()) {
      return;
    } else {
      ++tried[edges_[path.back() ^ 1].to];
      path.pop_back();
    }
  }
}

std::vector<bool> MinCut::sink_side() {
  std::vector<int> distances = distances_to_sink();
  for (; distances[kSource] >= 0; distances = distances_to_sink()) saturate(distances);
  std::vector<bool> side(distances.size());
  for (size_t vertex = 0; vertex < side.size(); ++vertex) side[vertex] = distances[vertex] >= 0;
  return side;
}

}  // namespace onnxsmith
