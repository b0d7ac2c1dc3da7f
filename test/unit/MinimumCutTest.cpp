// The minimum cut, against a search of every division of small graphs.
#include "nnpa/place/MinimumCut.h"

#include <gtest/gtest.h>

#include <random>

namespace stickle::nnpa {
namespace {

constexpr unsigned kSource = MinimumCut::kSource, kSink = MinimumCut::kSink;
constexpr int64_t kInfinite = MinimumCut::kInfinite;
using Sides = std::vector<bool>;

struct Edge {
  unsigned from, to;
  int64_t weight;
};

/// `vertices` counts the source and the sink.
Sides solve(unsigned vertices, const std::vector<Edge> &edges) {
  MinimumCut graph;
  for (unsigned vertex = 2; vertex < vertices; ++vertex)
    EXPECT_EQ(graph.addVertex(), vertex);
  for (const Edge &edge : edges)
    graph.addEdge(edge.from, edge.to, edge.weight);
  return graph.solve();
}

/// The vertices that are on the source's side in every lightest division.
Sides searchEveryDivision(unsigned vertices, const std::vector<Edge> &edges) {
  // Several infinite weights overflow 64 bits.
  __int128 least = -1;
  unsigned common = 0;
  for (unsigned others = 0; others < 1U << (vertices - 2); ++others) {
    unsigned side = others << 2 | 1U << kSource;
    __int128 weight = 0;
    for (const Edge &edge : edges)
      if ((side >> edge.from & 1) && !(side >> edge.to & 1))
        weight += edge.weight;
    if (least < 0 || weight < least) {
      least = weight;
      common = side;
    } else if (weight == least) {
      common &= side;
    }
  }
  Sides sides;
  for (unsigned vertex = 0; vertex < vertices; ++vertex)
    sides.push_back(common >> vertex & 1);
  return sides;
}

/// Each weight is one of `bases` plus up to `spread`. Loops and parallel edges occur.
void checkRandomGraphs(const std::vector<int64_t> &bases, int64_t spread) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937_64 random(seed);
    unsigned vertices = 2 + random() % 9;
    std::vector<Edge> edges(random() % (4 * vertices));
    for (Edge &edge : edges) {
      int64_t base = bases[random() % bases.size()];
      edge.from = random() % vertices;
      edge.to = random() % vertices;
      edge.weight = base == kInfinite ? base : base + int64_t(random() % (spread + 1));
    }
    ASSERT_EQ(solve(vertices, edges), searchEveryDivision(vertices, edges)) << "seed " << seed;
  }
}

TEST(MinimumCut, SeparatesTheSourceFromTheSink) {
  EXPECT_EQ(solve(2, {}), (Sides{true, false}));
  EXPECT_EQ(solve(2, {{kSource, kSink, kInfinite}}), (Sides{true, false}));
}

TEST(MinimumCut, CutsTheLightestEdgeOfAChain) {
  EXPECT_EQ(solve(4, {{kSource, 2, 5}, {2, 3, 1}, {3, kSink, 4}}),
            (Sides{true, false, true, false}));
}

TEST(MinimumCut, LeavesTiedAndUnconnectedVerticesWithTheSink) {
  EXPECT_EQ(solve(4, {{kSource, 2, 3}, {2, kSink, 3}}), (Sides{true, false, false, false}));
}

TEST(MinimumCut, CountsAnEdgeInOneDirection) {
  EXPECT_EQ(solve(4, {{kSource, 2, 1}, {3, kSink, 1}, {3, 2, kInfinite}}),
            (Sides{true, false, true, false}));
}

TEST(MinimumCut, TakesBackFlowThatBlocksALongerPath) {
  // The shortest path, through 2 and 3, uses an edge of each of the two paths that are needed.
  std::vector<Edge> edges{{kSource, 2, 1}, {2, 3, 1},       {3, kSink, 1}, {2, 4, 1},
                          {4, kSink, 1},   {kSource, 5, 1}, {5, 3, 1}};
  EXPECT_EQ(solve(6, edges), (Sides{true, false, false, false, false, false}));
}

TEST(MinimumCut, FollowsALongChain) {
  constexpr unsigned kVertices = 100'000, kWeakest = 70'000;
  std::vector<Edge> edges{{kSource, 2, 2}, {kVertices - 1, kSink, 2}};
  Sides expected{true, false, true};
  for (unsigned vertex = 3; vertex < kVertices; ++vertex) {
    edges.push_back({vertex - 1, vertex, vertex == kWeakest ? 1 : 2});
    expected.push_back(vertex < kWeakest);
  }
  EXPECT_EQ(solve(kVertices, edges), expected);
}

TEST(MinimumCut, IsLeastAmongDistinctWeights) { checkRandomGraphs({0}, 1000); }
TEST(MinimumCut, IsLeastAmongTiesAndZeros) { checkRandomGraphs({0}, 2); }
TEST(MinimumCut, IsLeastAmongInfiniteWeights) { checkRandomGraphs({0, 0, kInfinite}, 5); }
/// These differ by less than a double could tell.
TEST(MinimumCut, IsLeastAmongHugeWeights) { checkRandomGraphs({0, kInfinite >> 6, kInfinite}, 3); }

} // namespace
} // namespace stickle::nnpa
