// A node's neighbours, as many at a time as a vector has lanes, and the work that reads their rows.
#pragma once

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "edge_job.h"

namespace regard::edges {
namespace {

// load(from, count) and store(to, x, count), without their loops where the processor has masks:
// the heads of a graph layer are often narrower than a vector.
#if defined(__AVX512F__)
REGARD_INLINE __mmask16 first_lanes(Index count) { return (1u << lesser<Index>(count, 16)) - 1; }
REGARD_INLINE Vec load_some(const float* from, Index count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
REGARD_INLINE void store_some(float* to, Vec x, Index count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), x);
}
#else
REGARD_INLINE Vec load_some(const float* from, Index count) {
#if defined(__AVX2__)
  if (count < kLanes) return _mm256_maskload_ps(from, __m256i(counting_from(0) < int32_t(count)));
#endif
  return load(from, count);
}
REGARD_INLINE void store_some(float* to, Vec x, Index count) { store(to, x, count); }
#endif

REGARD_INLINE float max_lanes(Vec x) {
#pragma GCC unroll 4
  for (int n = 1; n < kLanes; n *= 2) x = greater(zip<0>(x, x, EachLane{}), zip<1>(x, x, EachLane{}));
  return x[0];
}

// Lane n of the result is the sum of the lanes of x[n * Step].
template <int Count = kLanes, int Step = 1>
REGARD_INLINE Vec sum_each(const Vec* x) {
  if constexpr (Count == 1) {
    return *x;
  } else {
    const Vec even = sum_each<Count / 2, 2 * Step>(x), odd = sum_each<Count / 2, 2 * Step>(x + Step);
    return zip<0>(even, odd, EachLane{}) + zip<1>(even, odd, EachLane{});
  }
}

// One head of a tensor: a row for each node.
struct Table {
  const float* data;
  Index stride;

  template <class T>
  Table(const Rows<T>& x, Index batch, Index head, Index column = 0)
      : data(x.at(batch, head) + column), stride(x.strides[2]) {}
  const float* operator[](Index node) const { return data + node * stride; }
};

// Sums over a node's neighbours, one row for each head. They are compensated, after Kahan, because
// a hub may add up a million terms.
class Sums {
 public:
  Sums(Scratch& scratch, Index rows, Index width)
      : vectors_(divide_up(width, kLanes)), width_(width), rows_(rows),
        sums_(scratch.take<Sum>(rows * vectors_)) {}

  REGARD_INLINE void clear() {
    for (Index n = 0; n < rows_ * vectors_; ++n) sums_[n] = Sum{Vec{}, Vec{}};
  }

  REGARD_INLINE void add(Index row, Index column, Vec x) {
    Sum& sum = sums_[row * vectors_ + size_t(column) / kLanes];
    const Vec term = x - sum.excess, total = sum.total + term;
    // An infinite total must stay so, and not turn into NaN.
    const Vec excess = (total - sum.total) - term;
    sum = {total, excess * 0.f == 0.f ? excess : Vec{}};
  }

  void scale(Index row, float factor) {
    for (Index n = row * vectors_; n < (row + 1) * vectors_; ++n) {
      sums_[n] = {sums_[n].total * factor, sums_[n].excess * factor};
    }
  }

  REGARD_INLINE void write(Index row, float* to, float factor = 1.f) const {
    const Sum* sum = sums_ + row * vectors_;
    for (Index c = 0; c < width_; c += kLanes) store_some(to + c, sum++->total * factor, width_ - c);
  }

 private:
  struct Sum {
    Vec total, excess;
  };

  const Index vectors_, width_, rows_;
  Sum* const sums_;
};

// Neighbours lie anywhere in memory, so their rows are asked for ahead of time. That is done an
// edge or two before each head's work, because a burst of requests stalls as loads would.
class Fetcher {
 public:
  // At most kMost times.
  template <class T>
  void add(const Rows<T>& x, Index heads, Index width) {
    const bool joined = x.strides[1] == width;
    wanted_[count_++] = {{x.data, {x.strides[0], x.strides[1], x.strides[2]}},
                         joined ? 1 : heads, joined ? heads * width : width};
  }

  REGARD_INLINE void fetch(Index batch, Index node) const {
    for (const Wanted* w = wanted_; w < wanted_ + count_; ++w) {
      for (Index n = 0; n < w->stretches; ++n) {
        const float* row = w->rows.at(batch, n, node);
        for (Index c = 0; c < w->length; c += kLine) __builtin_prefetch(row + c, 0, 2);
      }
    }
  }

 private:
  static constexpr Index kMost = 4, kLine = 16;  // A cache line, in floats.

  struct Wanted {
    Rows<const float> rows;
    Index stretches, length;
  };

  Wanted wanted_[kMost];
  Index count_ = 0;
};

class Tile {
 public:
  Tile(const Job& job, const List& list, Index nodes)
      : job_(job), list_(list), edges_(list.starts[nodes]), group_(job.heads / job.kv_heads) {}

  Fetcher fetcher;

  // Calls visit(head, kv_head) for each tile of those neighbours of a node that are `wanted`.
  template <class Wanted, class Visit>
  REGARD_INLINE void each(Index batch, Index node, Wanted wanted, Visit visit) {
    for (Index next = list_.starts[node], end = list_.starts[node + 1]; next < end;) {
      Index fetched = next + kAhead, count = 0;
      for (; next < end && count < kLanes; ++next) {
        nodes_[count] = list_.nodes[next];
        count += wanted(nodes_[count]);
      }
      if (!(count_ = count)) break;
      const Index last = lesser(next + kAhead, edges_), due = last - fetched;
      for (Index kv_head = 0, head = 0, owed = 0; kv_head < job_.kv_heads; ++kv_head) {
        for (Index n = 0; n < group_; ++n) {
          for (owed += due; owed > 0; owed -= job_.heads) fetcher.fetch(batch, list_.nodes[fetched++]);
          visit(head++, kv_head);
        }
      }
    }
  }

  REGARD_INLINE IntVec nodes() const { return load<IntVec>(nodes_); }

  // Lanes past the last neighbour hold anything, NaN included, until this replaces them.
  REGARD_INLINE Vec only_real(Vec x, float otherwise = 0.f) const {
    return counting_from(0) < int32_t(count_) ? x : splat(otherwise);
  }

  // The first number of each neighbour's row.
  REGARD_INLINE Vec gather(Table table) const { return gather(table, EachLane{}); }

  // For each neighbour, the sum of the lanes of term(column)(its row's vector at that column).
  template <class Term>
  REGARD_INLINE Vec reduce(Table table, Index width, Term term) {
    for (Index c = 0; c < width; c += kLanes) {
      const auto of = term(c);
      read(table, c, width, [&](Index n, Vec x) REGARD_INLINED {
        partial_[n] = c ? partial_[n] + of(x) : of(x);
      });
    }
    return sum_each(partial_);
  }

  // Adds to a row of `sums` the neighbours' term(column)(vector), each times its weight.
  template <class Term>
  REGARD_INLINE void weigh(Table table, Index width, Vec weights, Term term, Sums& sums, Index row) {
    float weight[kLanes];
    store(weight, weights);
    for (Index c = 0; c < width; c += kLanes) {
      const auto of = term(c);
      Vec sum = {};
      read(table, c, width, [&](Index n, Vec x) REGARD_INLINED { sum += weight[n] * of(x); });
      sums.add(row, c, sum);
    }
  }

 private:
  static constexpr Index kAhead = 16;  // In edges.

  template <class Visit>
  REGARD_INLINE void read(Table table, Index column, Index width, Visit visit) const {
    const Index count = count_;
    for (Index n = 0; n < count; ++n) visit(n, load_some(table[nodes_[n]] + column, width - column));
  }

  template <int... N>
  REGARD_INLINE Vec gather(Table table, std::integer_sequence<int, N...>) const {
    return Vec{*table[nodes_[N]]...};
  }

  const Job& job_;
  const List list_;
  const Index edges_, group_;
  Index count_ = 0;
  int32_t nodes_[kLanes] = {};  // Every lane always holds some node.
  Vec partial_[kLanes] = {};
};

// The term of a plain weighted sum.
constexpr auto kItself = [](Index) { return [](Vec x) { return x; }; };

}  // namespace
}  // namespace regard::edges
