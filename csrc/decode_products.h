// The two products of attention, for a block of query heads that share their keys and values.
//
// Each vector of a key or value is loaded once for all the heads of the block. Scores and weights
// lie as [key, head], so lane n of any of their vectors belongs to head n % Heads.
#pragma once

#include "decode_lanes.h"

namespace regard::decode {
namespace {

// A long cache is bound by memory, and the processor's own prefetching stops at every 4 KiB page.
// A prefetch never faults, so it may point beyond the tensor.
REGARD_INLINE void fetch_ahead(const float* reading) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(reading) + 4096));
}

// The dot products of kLanes / Heads keys with the queries, which are padded to whole vectors.
template <int Heads>
REGARD_INLINE Vec dot_products(const float* queries, const float* const* keys, Index dim) {
  const Index width = whole_vectors(dim);
  Vec sums[kLanes] = {};
  const auto add_channels = [&](Index c, auto read) __attribute__((always_inline)) {
    Vec q[Heads];
#pragma GCC unroll 4
    for (int h = 0; h < Heads; ++h) q[h] = load(queries + h * width + c);
#pragma GCC unroll 16
    for (int n = 0; n < kLanes / Heads; ++n) {
      fetch_ahead(keys[n] + c);
      const Vec k = read(keys[n] + c);
#pragma GCC unroll 4
      for (int h = 0; h < Heads; ++h) sums[n * Heads + h] += q[h] * k;
    }
  };
  const Index last = width - kLanes;
  add_channels(last, FirstLanes(dim - last));
  for (Index c = 0; c < last; c += kLanes) add_channels(c, [](const float* x) { return load(x); });
  return sum_each(sums);
}

// sums[head] = shrink[head] * sums[head] + the sum over n of weights[n, head] * values[n]
template <int Heads>
struct WeightedSum {
  const float* weights;
  const float* const* values;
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
        const float* from = values[n] + c + i * kLanes;
        fetch_ahead(from);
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
