// The two products of attention, for a block of query heads that share their keys and values.
//
// Each vector of a key or value is loaded once for all the heads of the block. Scores and weights
// lie as [key, head], so lane n of any of their vectors belongs to head n % Heads.
#pragma once

#include "decode_reader.h"

namespace regard::decode {
namespace {

// The dot products of kLanes / Heads keys, from `first` on, with queries padded to whole vectors.
template <int Heads>
REGARD_INLINE Vec dot_products(const float* queries, const Rows& keys, Index first, Index dim) {
  const Index width = whole_vectors(dim);
  Vec sums[kLanes] = {};
  const auto add_channels = [&](Index c, auto read) __attribute__((always_inline)) {
    Vec q[Heads];
#pragma GCC unroll 4
    for (int h = 0; h < Heads; ++h) q[h] = load(queries + h * width + c);
#pragma GCC unroll 16
    for (int n = 0; n < kLanes / Heads; ++n) {
      keys.fetch_ahead(first + n, c);
      const Vec k = read(keys.data[first + n] + c);
#pragma GCC unroll 4
      for (int h = 0; h < Heads; ++h) sums[n * Heads + h] += q[h] * k;
    }
  };
  const Index last = width - kLanes;
  add_channels(last, FirstLanes(dim - last));
  for (Index c = 0; c < last; c += kLanes) add_channels(c, AllLanes{});
  return sum_each(sums);
}

// sums[head] = shrink[head] * sums[head] + the sum over n of weights[n, head] * values[n]
template <int Heads>
struct WeightedSum {
  const float* weights;
  const Rows& values;
  Index count, dim;
  const float* shrink;
  float* sums;  // [head, dim in whole vectors]

  // If Guarded, a value with a weight of zero may be NaN.
  template <bool Guarded, int Vectors = kPanel>
  void add(Index c = 0) const {
    for (; c + (Vectors - 1) * kLanes < dim; c += Vectors * kLanes) add_panel<Guarded, Vectors>(c);
    if constexpr (Vectors > 1) {
      if (c < dim) add<Guarded, Vectors - 1>(c);
    }
  }

 private:
  template <bool Guarded, int Vectors>
  REGARD_INLINE void add_panel(Index c) const {
    const FirstLanes load_last(dim - c - (Vectors - 1) * kLanes);
    const Index width = whole_vectors(dim);
    float* const to = sums + c;
    Vec panel[Heads][Vectors];
#pragma GCC unroll 16
    for (int n = 0; n < Heads * Vectors; ++n) {
      const int h = n / Vectors, i = n % Vectors;
      panel[h][i] = shrink[h] * load(to + h * width + i * kLanes);
    }
    for (Index n = 0; n < count; ++n) {
#pragma GCC unroll 4
      for (int i = 0; i < Vectors; ++i) {
        const float* from = values.data[n] + c + i * kLanes;
        values.fetch_ahead(n, c + i * kLanes);
        const Vec v = i + 1 < Vectors ? load(from) : load_last(from);
#pragma GCC unroll 4
        for (int h = 0; h < Heads; ++h) {
          const Vec weight = splat(weights[n * Heads + h]), sum = panel[h][i] + weight * v;
          panel[h][i] = Guarded ? (weight == 0.f ? panel[h][i] : sum) : sum;
        }
      }
    }
#pragma GCC unroll 16
    for (int n = 0; n < Heads * Vectors; ++n) {
      const int h = n / Vectors, i = n % Vectors;
      store(to + h * width + i * kLanes, panel[h][i]);
    }
  }
};

}  // namespace
}  // namespace regard::decode
