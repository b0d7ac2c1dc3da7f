// By maximum flow, along shortest paths (Edmonds and Karp). Nearly every vertex here has an edge
// from the source or to the sink, so the paths are short, and one search finds many.
#include "nnpa/place/MinimumCut.h"

#include <algorithm>

namespace stickle::nnpa {

unsigned MinimumCut::addVertex() {
  leaving.emplace_back();
  return leaving.size() - 1;
}

void MinimumCut::addEdge(unsigned from, unsigned to, int64_t weight) {
  leaving[from].push_back(edges.size());
  edges.push_back({to, weight});
  leaving[to].push_back(edges.size());
  edges.push_back({from, 0});
}

std::vector<bool> MinimumCut::solve() {
  while (true) {
    std::vector<bool> reached(leaving.size());
    std::vector<unsigned> arrival(leaving.size()), queue{kSource}, endings;
    reached[kSource] = true;
    for (size_t next = 0; next < queue.size(); ++next)
      for (unsigned number : leaving[queue[next]]) {
        const Edge &edge = edges[number];
        if (edge.residual == 0 || reached[edge.to])
          continue;
        if (edge.to == kSink) {
          endings.push_back(number);
          continue;
        }
        reached[edge.to] = true;
        arrival[edge.to] = number;
        queue.push_back(edge.to);
      }
    if (endings.empty())
      return reached;

    for (unsigned last : endings) {
      std::vector<unsigned> path{last};
      for (unsigned vertex; (vertex = edges[path.back() ^ 1].to) != kSource;)
        path.push_back(arrival[vertex]);
      int64_t flow = kInfinite;
      for (unsigned number : path)
        flow = std::min(flow, edges[number].residual);
      for (unsigned number : path) {
        edges[number].residual -= flow;
        edges[number ^ 1].residual += flow;
      }
    }
  }
}

} // namespace stickle::nnpa
