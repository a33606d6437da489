// From scores to weights and back, for one query with its keys along the lanes.
#pragma once

#include <type_traits>

#include "head.h"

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

REGARD_INLINE float largest_lane(Vec x) {
#pragma GCC unroll 4
  for (int n = 1; n < kLanes; n *= 2) {
    x = greater(zip<0>(x, x, EachLane{}), zip<1>(x, x, EachLane{}));
  }
  return x[0];
}

// A query's row while its keys arrive tile by tile. It lives in the row's `out` and `stats`.
class RunningRow {
 public:
  RunningRow(const Head& head, Index query)
      : head_(head), query_(query), peak_(head.stats[query][0]), sum_(head.stats[query][1]) {}

  void begin() {
    clear(head_.out[query_], head_.problem.value_dim);
    peak_ = -kInfinity;
    sum_ = 0.f;
  }

  // Turns a tile's scores into weights, dropout included. Returns the factor by which the output
  // so far must shrink, because weights are relative to the largest score so far.
  REGARD_INLINE float weigh(Span keys, float* scores) {
    const Index count = keys.size();
    float shrink = 1.f;
    Vec sum = {};
    if (head_.problem.logistic) {
      for (Index n = 0; n < count; n += kLanes) {
        const Vec weight = logistic(load(scores + n) + float(head_.problem.shift));
        sum += weight;
        store(scores + n, weight);
      }
    } else {
      const Vec before = splat(peak_);
      Vec peak = before;
      for (Index n = 0; n < count; n += kLanes) peak = greater(load(scores + n), peak);
      peak_ = largest_lane(peak);
      const Vec base = finite_peak(splat(peak_));
      shrink = exp(before - base)[0];
      for (Index n = 0; n < count; n += kLanes) {
        const Vec weight = exp(load(scores + n) - base);
        sum += weight;
        store(scores + n, weight);
      }
    }
    sum_ = sum_ * shrink + sum_lanes(sum);
    if (head_.drops()) {
      const BitVec hashes = BitVec{} + head_.row_hash(query_);
      for (Index n = 0; n < count; n += kLanes) {
        store(scores + n, load(scores + n) * head_.kept(hashes, counting_from(keys.first + n)));
      }
    }
    return shrink;
  }

  void finish() {
    peak_ = finite_peak(splat(peak_))[0];
    sum_ = share_of(head_, splat(sum_))[0];
    float* out = head_.out[query_];
    if (sum_ == 0.f) return clear(out, head_.problem.value_dim);
    copy_scaled(out, sum_, out, head_.problem.value_dim);
  }

 private:
  const Head& head_;
  const Index query_;
  float &peak_, &sum_;
};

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
