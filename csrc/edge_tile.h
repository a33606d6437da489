// A node's neighbours, a few at a time, and the two loops that read their rows.
#pragma once

#include "edge_layout.h"

namespace regard::edges {
namespace {

constexpr Index kEdges = 16;  // In a tile.

// Where the rows of a tile's neighbours are in one tensor.
//
// They lie anywhere in memory. So whatever reads a piece of one also asks the cache for that piece
// of a later edge's, which spreads the requests through the work.
struct Neighbours {
  const float *now[kEdges], *later[kEdges];
  Index count;

  REGARD_INLINE Vec read(Index n, const Piece& piece, Index skip = 0) const {
    __builtin_prefetch(later[n] + skip + piece.offset, 0, 2);
    return piece.of(now[n] + skip);
  }

  // For each neighbour and head, the sum over the channels of term(piece)(its row's vector).
  template <class Term>
  REGARD_INLINE ByHead reduce(const Layout& layout, Term term, Vec* memory) const {
    const Index rows = count, runs = layout.runs;
    for (Index p = 0; p < layout.size; ++p) {
      const Piece piece = layout[p];
      const auto of = term(piece);
      Vec* to = memory + piece.run;
      if (piece.begins_run) {
        for (Index n = 0; n < rows; ++n) to[n * runs] = of(read(n, piece));
      } else {
        for (Index n = 0; n < rows; ++n) to[n * runs] += of(read(n, piece));
      }
    }
    return layout.sum_by_head(memory, rows);
  }

  // Adds up the neighbours' term(piece)(vector), each head times its weight.
  template <class Term>
  REGARD_INLINE void weigh(const Layout& layout, Term term, const Vec* weights, Sums& sums) const {
    for (Index p = 0; p < layout.size; ++p) {
      const Piece piece = layout[p];
      const auto of = term(piece);
      const Vec* weight = weights + piece.heads * kEdges;  // [vector of heads, edge]
      Vec sum = {};
      for (Index n = 0; n < count; ++n) sum += permute(weight[n], piece.lanes) * of(read(n, piece));
      sums.add(p, sum);
    }
  }
};

// The terms of a plain weighted sum, and of a dot product with a row.
constexpr auto kItself = [](const Piece&) { return [](Vec x) { return x; }; };

REGARD_INLINE auto times(const float* row) {
  return [=](const Piece& piece) REGARD_INLINED {
    return [own = piece.of(row)](Vec other) { return own * other; };
  };
}

class Tile {
 public:
  Index count = 0;
  int32_t nodes[kEdges];

  Tile(const List& list, Index nodes) : list_(list), last_(list.starts[nodes] - 1) {}

  REGARD_INLINE void start(Index node) {
    next_ = list_.starts[node], end_ = list_.starts[node + 1];
  }

  // Takes the next neighbours that are `wanted`, and says whether there were any.
  template <class Wanted>
  REGARD_INLINE bool advance(Wanted wanted) {
    Index n = 0, next = next_;
    for (; next < end_ && n < kEdges; ++next) {
      nodes[n] = list_.nodes[next], later_[n] = list_.nodes[lesser(next + kAhead, last_)];
      n += wanted(nodes[n]);
    }
    next_ = next, count = n;
    return n > 0;
  }

  template <class T>
  REGARD_INLINE void find(const Rows<T>& x, Index batch, Neighbours& rows) const {
    const float* first = x.at(batch, 0);
    const Index stride = x.node_stride;
    rows.count = count;
#pragma GCC unroll 1
    for (Index n = 0; n < count; ++n) {
      rows.now[n] = first + nodes[n] * stride, rows.later[n] = first + later_[n] * stride;
    }
  }

 private:
  static constexpr Index kAhead = 24;  // In edges.

  const List list_;
  const Index last_;
  Index next_ = 0, end_ = 0;
  int32_t later_[kEdges];
};

}  // namespace
}  // namespace regard::edges
