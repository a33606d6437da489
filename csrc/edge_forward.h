// Softmax attention of each query over its keys, in one pass.
#pragma once

#include "edge_scores.h"

namespace regard::edges {
namespace {

template <class Form>
class Forward : Pass<Form> {
  using Base = Pass<Form>;
  using Base::heads_, Base::job_, Base::tile_, Base::values_;

 public:
  Forward(const Job& job, Scratch& scratch)
      : Base(job, scratch, job.by_query, job.queries), totals_(scratch, heads_),
        context_(scratch, values_), peaks_(scratch.take<Vec>(heads_.size)),
        factors_(scratch.take<Vec>(heads_.size)), weights_(this->take_weights(scratch)) {}

  void operator()(Index batch, Index first, Index last, Index /*task*/) {
    for (Index query = first; query < last; ++query) {
      totals_.clear(), context_.clear();
      tile_.start(query);
      const auto real = [&](Index key) { return this->is_real(batch, key); };
      for (bool begun = false; tile_.advance(real); begun = true) add_tile(batch, query, begun);
      finish(batch, query);
    }
  }

 private:
  // Sums are kept relative to the largest score so far, so exp() cannot overflow.
  REGARD_INLINE void add_tile(Index batch, Index query, bool begun) {
    const Index count = tile_.count;
    tile_.find(job_.k, batch, k_), tile_.find(job_.v, batch, v_);
    const ByHead scores = this->scores(job_.q.at(batch, query), k_);
    for (Index h = 0; h < heads_.size; ++h) {
      // Not -inf: if every score were so too, their difference would be NaN.
      const Vec before = begun ? peaks_[h] : splat(-__FLT_MAX__);
      Vec peak = before;
      for (Index n = 0; n < count; ++n) peak = greater(scores.of(n, heads_[h]), peak);
      peaks_[h] = peak;
      if (begun) factors_[h] = exp(before - peak);
    }
    if (begun) totals_.scale(factors_), context_.scale(factors_);
    for (Index h = 0; h < heads_.size; ++h) {
      const Piece heads = heads_[h];
      Vec peak = peaks_[h], total = {};
      for (Index n = 0; n < count; ++n) {
        const Vec weight = exp(scores.of(n, heads) - peak);
        total += weight;
        weights_[h * kEdges + n] = this->dropped(weight, batch, heads, query, tile_.nodes[n]);
      }
      totals_.add(h, total);
    }
    v_.weigh(values_, kItself, weights_, context_);
  }

  REGARD_INLINE void finish(Index batch, Index query) {
    float* stats = job_.stats.at(batch, query);
    for (Index h = 0; h < heads_.size; ++h) {
      const IntVec empty = totals_[h] == 0.f;
      factors_[h] = empty ? Vec{} : 1.f / totals_[h];
      heads_[h].put(stats, empty ? Vec{} : peaks_[h]);
      heads_[h].put(stats + job_.heads, factors_[h]);
    }
    context_.scale(factors_);
    context_.write(job_.out.at(batch, query));
  }

  Neighbours k_, v_;
  Sums totals_, context_;
  Vec *const peaks_, *const factors_, *const weights_;
};

}  // namespace
}  // namespace regard::edges
