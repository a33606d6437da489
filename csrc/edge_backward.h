// The gradients, in one pass over each query's keys and then one over each key's queries.
//
// Both find an edge's weight again from its query's statistics, so nothing is kept for an edge, and
// each node's gradient is written once. With a the weight, m what dropout multiplies it by, and
// baseline = dout . out - dlse, the gradient of the score is a (m dout . v - baseline).
#pragma once

#include "edge_scores.h"

namespace regard::edges {
namespace {

REGARD_INLINE auto times(const float* own, Index width) {
  return [=](Index c) REGARD_INLINED {
    return [mine = load_some(own + c, width - c)](Vec other) { return mine * other; };
  };
}

// dq, the baselines, and each task's share of dvector.
template <class Form>
class OfQueries {
 public:
  OfQueries(const Job& job, Scratch& scratch)
      : job_(job), tile_(job, job.by_query, job.queries), dq_(scratch, job.heads, job.dim),
        dvector_(scratch, job.heads, job.dim) {
    tile_.fetcher.add(job.k, job.kv_heads, job.dim);
    tile_.fetcher.add(job.v, job.kv_heads, job.value_dim);
  }

  void operator()(Index batch, Index first, Index last, Index task) {
    dvector_.clear();
    for (Index query = first; query < last; ++query) differentiate(batch, query);
    for (Index head = 0; job_.dvector && head < job_.heads; ++head) {
      dvector_.write(head, job_.dvector + (task * job_.heads + head) * job_.dim);
    }
  }

 private:
  REGARD_INLINE void differentiate(Index batch, Index query) {
    const Job& job = job_;
    for (Index head = 0; head < job.heads; ++head) {
      const float* out = job.out.at(batch, head, query);
      const auto by_dout = times(job.dout.at(batch, head, query), job.value_dim);
      Vec sum = {};
      for (Index c = 0; c < job.value_dim; c += kLanes) {
        sum += by_dout(c)(load_some(out + c, job.value_dim - c));
      }
      const float dlse = job.dlse ? *job.dlse.at(batch, head, query) : 0.f;
      *job.baseline.at(batch, head, query) = sum_lanes(sum) - dlse;
    }
    dq_.clear();
    tile_.each(
        batch, query, [&](Index key) { return is_real(job, batch, key); },
        [&](Index head, Index kv_head) REGARD_INLINED { add_tile(batch, head, kv_head, query); });
    for (Index head = 0; head < job.heads; ++head) dq_.write(head, job.dq.at(batch, head, query));
  }

  REGARD_INLINE void add_tile(Index batch, Index head, Index kv_head, Index query) {
    const Job& job = job_;
    const Pairs<Form> pairs(job, tile_, head, job.q.at(batch, head, query), {job.k, batch, kv_head});
    const float* stats = job.stats.at(batch, head, query);
    const Vec weights = exp(pairs.scores() - stats[0]) * stats[1];
    Vec dweights = tile_.reduce({job.v, batch, kv_head}, job.value_dim,
                                times(job.dout.at(batch, head, query), job.value_dim));
    if (drops(job)) dweights *= kept(job, batch, head, every_lane(query), tile_.nodes());
    const Vec dscores = weights * (dweights - *job.baseline.at(batch, head, query));
    pairs.add_own(dscores, dq_, head);
    if (Form::kHasVector && job.dvector) pairs.add_vector(dscores, dvector_, head);
  }

  const Job& job_;
  Tile tile_;
  Sums dq_, dvector_;
};

// dk and dv.
template <class Form>
class OfKeys {
 public:
  OfKeys(const Job& job, Scratch& scratch)
      : job_(job), tile_(job, job.by_key, job.keys), dk_(scratch, job.kv_heads, job.dim),
        dv_(scratch, job.kv_heads, job.value_dim) {
    tile_.fetcher.add(job.q, job.heads, job.dim);
    tile_.fetcher.add(job.dout, job.heads, job.value_dim);
    tile_.fetcher.add(job.stats, job.heads, 2);
    tile_.fetcher.add(job.baseline, job.heads, 1);
  }

  void operator()(Index batch, Index first, Index last, Index /*task*/) {
    for (Index key = first; key < last; ++key) differentiate(batch, key);
  }

 private:
  REGARD_INLINE void differentiate(Index batch, Index key) {
    const Job& job = job_;
    dk_.clear(), dv_.clear();
    tile_.each(
        batch, key, [real = is_real(job, batch, key)](Index) { return real; },
        [&](Index head, Index kv_head) REGARD_INLINED { add_tile(batch, head, kv_head, key); });
    for (Index kv_head = 0; kv_head < job.kv_heads; ++kv_head) {
      dk_.write(kv_head, job.dk.at(batch, kv_head, key));
      dv_.write(kv_head, job.dv.at(batch, kv_head, key));
    }
  }

  REGARD_INLINE void add_tile(Index batch, Index head, Index kv_head, Index key) {
    const Job& job = job_;
    const Table dout(job.dout, batch, head);
    const Pairs<Form> pairs(job, tile_, head, job.k.at(batch, kv_head, key), {job.q, batch, head});
    const Vec peaks = tile_.gather({job.stats, batch, head});
    const Vec shares = tile_.gather({job.stats, batch, head, 1});
    const Vec baselines = tile_.gather({job.baseline, batch, head});
    const Vec weights = exp(pairs.scores() - peaks) * shares;
    const Vec applied =
        drops(job) ? weights * kept(job, batch, head, tile_.nodes(), every_lane(key)) : weights;
    const Vec dapplied =
        tile_.reduce(dout, job.value_dim, times(job.v.at(batch, kv_head, key), job.value_dim));
    tile_.weigh(dout, job.value_dim, applied, kItself, dv_, kv_head);
    pairs.add_own(applied * dapplied - weights * baselines, dk_, kv_head);
  }

  const Job& job_;
  Tile tile_;
  Sums dk_, dv_;
};

}  // namespace
}  // namespace regard::edges
