// From scores to weights and back, in tiles whose keys lie along the lanes.
#pragma once

#include <type_traits>

#include "head.h"
#include "matrix.h"

namespace regard {
namespace {

REGARD_INLINE Vec logistic(Vec x) {
  const Vec small = exp(x < 0.f ? x : -x);
  return (x < 0.f ? small : splat(1.f)) / (1.f + small);
}

// What a finished row's weights are multiplied by. It is 0 for a row with no key.
REGARD_INLINE Vec share_of(const Head& head, Vec sum) {
  if (head.problem.logistic) return sum == 0.f ? Vec{} : splat(1.f);
  return reciprocal_or_zero(sum);
}

// Lane n of the result joins all the lanes of rows[n]. Far cheaper than joining each row alone.
template <class Join>
REGARD_INLINE Vec join_each(Vec (&rows)[kLanes], Join join) {
#pragma GCC unroll 4
  for (int half = kLanes / 2; half; half /= 2) {
#pragma GCC unroll 8
    for (int n = 0; n < half; ++n) {
      const Vec a = rows[n], b = rows[n + half];
      rows[n] = join(zip<0>(a, b, EachLane{}), zip<1>(a, b, EachLane{}));
    }
  }
  return rows[0];
}

// While a query's keys arrive tile by tile, its row of `stats` holds the largest score and the sum
// of the weights so far, and its row of `out` their sum of the values.
inline void begin_row(const Head& head, Index query) {
  clear(head.out[query], head.problem.value_dim);
  head.stats[query][0] = -kInfinity;
  head.stats[query][1] = 0.f;
}

inline void finish_row(const Head& head, Index query) {
  float *out = head.out[query], *stats = head.stats[query];
  stats[0] = finite_peak(splat(stats[0]))[0];
  stats[1] = share_of(head, splat(stats[1]))[0];
  if (stats[1] == 0.f) return clear(out, head.problem.value_dim);
  copy_scaled(out, stats[1], out, head.problem.value_dim);
}

// Turns up to kLanes rows of scores into weights, dropout included. Returns the factors by which
// the outputs so far must shrink, because weights are relative to the largest score so far.
inline Vec weigh_rows(const Head& head, const Index* queries, Index rows, Span keys,
                      float* scores) {
  const Index count = keys.size();
  Vec each[kLanes] = {}, shrink = splat(1.f);
  const auto weigh = [&](Index r, auto weight_of) {
    Vec sum = {};
    for (float *at = scores + r * kTile, *end = at + count; at < end; at += kLanes) {
      const Vec weight = weight_of(load(at));
      sum += weight;
      store(at, weight);
    }
    each[r] = sum;
  };
  if (head.problem.logistic) {
    const float shift = head.problem.shift;
    for (Index r = 0; r < rows; ++r) weigh(r, [&](Vec score) { return logistic(score + shift); });
  } else {
    float before[kLanes] = {};
    for (Index r = 0; r < rows; ++r) {
      Vec peak = splat(before[r] = head.stats[queries[r]][0]);
      for (Index n = 0; n < count; n += kLanes) peak = greater(load(scores + r * kTile + n), peak);
      each[r] = peak;
    }
    const Vec peak = join_each(each, [](Vec a, Vec b) { return greater(a, b); });
    const Vec bases = finite_peak(peak);
    for (Index r = 0; r < rows; ++r) {
      head.stats[queries[r]][0] = peak[r];
      weigh(r, [base = bases[r]](Vec score) { return exp(score - base); });
    }
    shrink = exp(load(before) - bases);
  }
  const Vec sums = join_each(each, [](Vec a, Vec b) { return a + b; });
  for (Index r = 0; r < rows; ++r) {
    float& sum = head.stats[queries[r]][1];
    sum = sum * shrink[r] + sums[r];
  }
  for (Index r = 0; head.drops() && r < rows; ++r) {
    const BitVec hashes = BitVec{} + head.row_hash(queries[r]);
    for (Index n = 0; n < count; n += kLanes) {
      float* at = scores + r * kTile + n;
      store(at, load(at) * head.kept(hashes, counting_from(keys.first + n)));
    }
  }
  return shrink;
}

// Turns a row of scores into the weights as applied, and a row of dout . v into the gradients of
// the scores.
template <bool Logistic, bool Drops>
REGARD_INLINE void differentiate_row(const Head& head, Index query, Span keys, float expected,
                                     float* scores, float* dscores) {
  const float peak = head.stats[query][0], share = head.stats[query][1];
  const float shift = head.problem.shift;
  const BitVec hashes = BitVec{} + (Drops ? head.row_hash(query) : 0u);
  for (Index lane = 0; lane < keys.size(); lane += kLanes) {
    const Vec score = load(scores + lane);
    const Vec weight = Logistic ? logistic(score + shift) : exp(score - peak) * share;
    const Vec kept = Drops ? head.kept(hashes, counting_from(keys.first + lane)) : splat(1.f);
    const Vec dweight = kept * load(dscores + lane);
    const Vec dscore = weight * (Logistic ? (1.f - weight) * dweight : dweight - expected);
    store(dscores + lane, weight == 0.f ? Vec{} : dscore);
    store(scores + lane, weight * kept);
  }
}

// Calls work(logistic, drops) with the two as types, so that no inner loop tests them.
template <class Work>
REGARD_INLINE void with_weights_of(const Head& head, Work work) {
  using Yes = std::true_type;
  using No = std::false_type;
  if (head.problem.logistic) return head.drops() ? work(Yes{}, Yes{}) : work(Yes{}, No{});
  return head.drops() ? work(No{}, Yes{}) : work(No{}, No{});
}

}  // namespace
}  // namespace regard
