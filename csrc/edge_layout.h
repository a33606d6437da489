// How a node's row is cut into vectors, and how numbers pass between its channels and its heads.
//
// The heads of a graph layer are often narrower than a vector, so several share one if they fit
// evenly. Whatever has one number for each head, such as a score, has the heads along the lanes.
// Lanes past the last head or channel may hold anything, and never reach a result.
#pragma once

#include "edge_job.h"

namespace regard::edges {
namespace {

// load(from, count) and store(to, x, count), without their loops where the processor has masks.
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

// Lane n of the result is x[lanes[n]].
REGARD_INLINE Vec permute(Vec x, IntVec lanes) {
#if defined(__AVX2__) && !defined(__clang__)
  return __builtin_shuffle(x, lanes);
#else
  Vec result;
  for (int n = 0; n < kLanes; ++n) result[n] = x[lanes[n]];
  return result;
#endif
}

// The sums of neighbouring lanes: those of a, then those of b.
template <int... N>
REGARD_INLINE Vec add_pairs(Vec a, Vec b, std::integer_sequence<int, N...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, 2 * N...) + __builtin_shufflevector(a, b, 2 * N + 1 ...);
#else
  return __builtin_shuffle(a, b, IntVec{2 * N...}) + __builtin_shuffle(a, b, IntVec{2 * N + 1 ...});
#endif
}

// One vector of a row.
struct Piece {
  IntVec lanes;  // Where each channel's head is, within the vector of heads numbered `heads`.
  Index heads;
  Index offset, count;
  Index run;  // The pieces of one wide head have the same run.
  bool begins_run;

  REGARD_INLINE Vec of(const float* row) const { return load_some(row + offset, count); }
  REGARD_INLINE void put(float* row, Vec x) const { store_some(row + offset, x, count); }
  // From a number for each head to one for each channel.
  REGARD_INLINE Vec spread(const Vec* by_head) const { return permute(by_head[heads], lanes); }
};

// A number for each head of several rows.
struct ByHead {
  const float* data;
  Index stride;

  REGARD_INLINE Vec of(Index row, const Piece& heads) const {
    return load(data + row * stride + heads.offset);
  }
};

class Layout {
 public:
  const Index lanes_per_head, runs, size;  // `size` counts the pieces.

  Layout(Scratch& scratch, Index heads, Index width)
      : lanes_per_head(kLanes % width ? kLanes : width),
        runs(divide_up(heads * lanes_per_head, kLanes)),
        size(runs * divide_up(width, kLanes)), pieces_(scratch.take<Piece>(size)) {
    const Index heads_per_run = kLanes / lanes_per_head, per_run = size / runs;
    for (Index n = 0; pieces_ && n < size; ++n) {
      const Index run = n / per_run, head = run * heads_per_run;
      const Index offset = head * width + n % per_run * kLanes;
      const Index end = lesser(head + heads_per_run, heads) * width;
      const IntVec lanes = counting_from(0) / int32_t(lanes_per_head) + int32_t(head % kLanes);
      const Index count = lesser<Index>(end - offset, kLanes);
      pieces_[n] = Piece{lanes, head / kLanes, offset, count, run, n % per_run == 0};
    }
  }

  const Piece& operator[](Index n) const { return pieces_[n]; }

  // Working memory for `sum_by_head`. It reads a little past the rows.
  Vec* take_runs(Scratch& scratch, Index rows) const {
    Vec* memory = scratch.take<Vec>(rows * runs + 1);
    if (memory) memset(memory, 0, (rows * runs + 1) * sizeof(Vec));
    return memory;
  }

  // Adds up each head's lanes, in place, given a vector for each run of each row.
  REGARD_INLINE ByHead sum_by_head(Vec* x, Index rows) const {
    Index count = rows * runs, stride = runs * kLanes;
    for (Index lanes = lanes_per_head; lanes > 1; lanes /= 2, stride /= 2) {
      count = (count + 1) / 2;
      for (Index n = 0; n < count; ++n) x[n] = add_pairs(x[2 * n], x[2 * n + 1], EachLane{});
    }
    return {reinterpret_cast<const float*>(x), stride};
  }

 private:
  Piece* const pieces_;
};

// A row of sums. They are compensated, after Kahan, because a hub may add up a million terms.
class Sums {
 public:
  Sums(Scratch& scratch, const Layout& layout)
      : layout_(layout), sums_(scratch.take<Sum>(layout.size)) {}

  REGARD_INLINE void clear() {
    for (Index n = 0; n < layout_.size; ++n) sums_[n] = Sum{Vec{}, Vec{}};
  }

  REGARD_INLINE Vec operator[](Index piece) const { return sums_[piece].total; }

  REGARD_INLINE void add(Index piece, Vec x) {
    Sum& sum = sums_[piece];
    const Vec term = x - sum.excess, total = sum.total + term;
    const Vec excess = (total - sum.total) - term;
    // An infinite total must stay so, and not turn into NaN.
    sum = Sum{total, excess * 0.f == 0.f ? excess : Vec{}};
  }

  REGARD_INLINE void scale(const Vec* by_head) {
    for (Index n = 0; n < layout_.size; ++n) {
      const Vec factor = layout_[n].spread(by_head);
      sums_[n] = Sum{sums_[n].total * factor, sums_[n].excess * factor};
    }
  }

  REGARD_INLINE void write(float* row) const {
    for (Index n = 0; n < layout_.size; ++n) layout_[n].put(row, sums_[n].total);
  }

 private:
  struct Sum {
    Vec total, excess;
  };

  const Layout& layout_;
  Sum* const sums_;
};

}  // namespace
}  // namespace regard::edges
