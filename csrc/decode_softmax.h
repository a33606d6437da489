// A softmax-weighted sum in progress, for a block of heads.
#pragma once

#include "decode_products.h"

namespace regard::decode {
namespace {

// A view of size(value_dim) floats: the largest score so far, then the sums of exp(score - largest)
// and of the values weighted so. In the first two, lane n belongs to head n % Heads.
template <int Heads>
class Softmax {
 public:
  static Index size(Index value_dim) { return 2 * kLanes + Heads * whole_vectors(value_dim); }

  Softmax(float* memory, Index value_dim)
      : peak_(memory), total_(memory + kLanes), sums_(memory + 2 * kLanes), dim_(value_dim) {}

  void reset() const {
    store(peak_, splat(-kInfinity));
    clear(total_, size(dim_) - kLanes);
  }

  // Takes in `count` keys. `scores` is filled to whole vectors with -infinity, and is overwritten.
  // `guarded` says that a value may be NaN where its score is -infinity.
  void add(float* scores, const Rows& values, Index count, bool guarded) const {
    Vec peak = load(peak_);
    for (Index n = 0; n < count * Heads; n += kLanes) peak = greater(load(scores + n), peak);
    peak = join_every<Heads>(peak, [](Vec a, Vec b) { return greater(a, b); });
    const Vec shrinks = relative(load(peak_), peak);
    Vec total = shrinks * load(total_);
    for (Index n = 0; n < count * Heads; n += kLanes) {
      const Vec weight = relative(load(scores + n), peak);
      store(scores + n, weight);
      total += weight;
    }
    store(peak_, peak);
    store(total_, total);

    alignas(Vec) float shrink[kLanes];
    store(shrink, shrinks);
    const WeightedSum<Heads> sum{scores, values, count, dim_, shrink, sums_};
    guarded ? sum.template add<true>() : sum.template add<false>();
  }

  // Takes in the keys that another has seen.
  void merge(const Softmax& other) const {
    const Vec peak = greater(load(peak_), load(other.peak_));
    const Vec mine = relative(load(peak_), peak), theirs = relative(load(other.peak_), peak);
    store(peak_, peak);
    store(total_, mine * load(total_) + theirs * load(other.total_));
    const Index width = whole_vectors(dim_);
    for (int h = 0; h < Heads; ++h) {
      for (Index c = h * width; c < (h + 1) * width; c += kLanes) {
        store(sums_ + c, mine[h] * load(sums_ + c) + theirs[h] * load(other.sums_ + c));
      }
    }
  }

  // Writes the result for one head of the block. `sink` and `lse` may be null.
  void finish(int head, const float* sink, float* out, float* lse) const {
    const float peak = peak_[head];
    const float total = join_every<Heads>(load(total_), [](Vec a, Vec b) { return a + b; })[head];
    if (lse) *lse = peak + __builtin_logf(total);
    const float whole = sink ? total + __builtin_expf(*sink - peak) : total;
    copy_scaled(out, total == 0.f ? 0.f : 1.f / whole, sums_ + head * whole_vectors(dim_), dim_);
  }

 private:
  // While every key is masked the peak is -infinity, and subtracting it would give NaN.
  static REGARD_INLINE Vec relative(Vec score, Vec peak) {
    return exp(score - (peak == -kInfinity ? Vec{} : peak));
  }

  float *const peak_, *const total_, *const sums_;
  const Index dim_;
};

}  // namespace
}  // namespace regard::decode
