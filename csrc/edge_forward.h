// Softmax attention of one query over its neighbours, in one pass.
#pragma once

#include "edge_scores.h"

namespace regard::edges {
namespace {

template <class Form>
class Forward {
 public:
  Forward(const Job& job, Scratch& scratch)
      : job_(job), tile_(job, job.by_query, job.queries), context_(scratch, job.heads, job.value_dim),
        rows_(scratch.take<Row>(job.heads)) {
    tile_.fetcher.add(job.k, job.kv_heads, job.dim);
    tile_.fetcher.add(job.v, job.kv_heads, job.value_dim);
  }

  void operator()(Index batch, Index first, Index last, Index /*task*/) {
    for (Index query = first; query < last; ++query) attend(batch, query);
  }

 private:
  // Sums are kept relative to the largest score so far, so exp() cannot overflow.
  struct Row {
    float peak;
    double total;
  };

  REGARD_INLINE void attend(Index batch, Index query) {
    const Job& job = job_;
    context_.clear();
    for (Index head = 0; head < job.heads; ++head) rows_[head] = {-kInfinity, 0};
    tile_.each(
        batch, query, [&](Index key) { return is_real(job, batch, key); },
        [&](Index head, Index kv_head) REGARD_INLINED { add_tile(batch, head, kv_head, query); });
    for (Index head = 0; head < job.heads; ++head) {
      const bool empty = rows_[head].total == 0;
      float* stats = job.stats.at(batch, head, query);
      stats[0] = empty ? 0 : rows_[head].peak;
      stats[1] = empty ? 0 : 1 / float(rows_[head].total);
      context_.write(head, job.out.at(batch, head, query), stats[1]);
    }
  }

  REGARD_INLINE void add_tile(Index batch, Index head, Index kv_head, Index query) {
    const Job& job = job_;
    Row& row = rows_[head];
    const Pairs<Form> pairs(job, tile_, head, job.q.at(batch, head, query), {job.k, batch, kv_head});
    const Vec scores = tile_.only_real(pairs.scores(), -kInfinity);
    const float peak = greater(row.peak, max_lanes(scores));
    if (row.total != 0 && peak != row.peak) {
      const float shrink = exp(splat(row.peak - peak))[0];
      row.total *= shrink;
      context_.scale(head, shrink);
    }
    row.peak = peak;
    // While every score is -inf, so is the peak, and their difference would be NaN.
    Vec weights = exp(scores - greater(peak, -__FLT_MAX__));
    row.total += sum_lanes(weights);
    if (drops(job)) weights *= kept(job, batch, head, every_lane(query), tile_.nodes());
    tile_.weigh({job.v, batch, kv_head}, job.value_dim, weights, kItself, context_, head);
  }

  const Job& job_;
  Tile tile_;
  Sums context_;
  Row* const rows_;
};

}  // namespace
}  // namespace regard::edges
