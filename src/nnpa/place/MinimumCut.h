// Divides a graph's vertices between two sides, so that the edges that cross weigh the least.
#pragma once

#include <cstdint>
#include <vector>

namespace stickle::nnpa {

class MinimumCut {
public:
  /// The two vertices that anchor the sides.
  static constexpr unsigned kSource = 0, kSink = 1;
  /// More than all other weights together.
  static constexpr int64_t kInfinite = int64_t{1} << 60;

  unsigned addVertex();
  /// The weight counts if `from` is on the source's side and `to` on the sink's.
  void addEdge(unsigned from, unsigned to, int64_t weight);
  /// For each vertex, whether it is on the source's side, which is as small as can be.
  std::vector<bool> solve();

private:
  struct Edge {
    unsigned to;
    int64_t residual;
  };
  /// An edge's reverse is its neighbour: the one whose number differs in the last bit.
  std::vector<Edge> edges;
  std::vector<std::vector<unsigned>> leaving{2};
};

} // namespace stickle::nnpa
