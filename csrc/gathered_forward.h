// The forward pass where a query's keys have gaps, for one block of queries.
//
// Each tile of keys meets only the queries that see it. As those differ from tile to tile, keys lie
// along the lanes, and each query's running sums stay in its row of the output.
#pragma once

#include "group_scores.h"
#include "weights.h"

namespace regard {
namespace {

class GatheredForward {
 public:
  // Many, so that enough of them choose a tile to repay transposing it.
  static constexpr Index kQueries = 12 * kGroup;

  GatheredForward(const Problem& p, Scratch& scratch)
      : dim_(p.dim), value_dim_(p.value_dim), wide_dim_(whole_vectors(value_dim_)),
        q_(scratch.take(lesser(kQueries, p.queries) * dim_)),
        spare_q_(scratch.take(kGroup * dim_)),
        v_(scratch.take(kTile * wide_dim_)),
        context_(scratch.take(kGroup * wide_dim_)),
        gatherer_(p, scratch, kQueries),
        tile_(p, scratch) {}

  Index operator()(const Head& head, Span queries) {
    for (Index i = queries.first; i < queries.last; ++i) {
      copy_scaled(q_ + (i - queries.first) * dim_, head.problem.scale, head.q[i], dim_);
      begin_row(head, i);
    }
    const Span reach = gatherer_.survey(head, queries);
    Index tiles = 0;
    // Tiles start at multiples of their size, as chosen blocks usually do.
    for (Index first = reach.first / kTile * kTile; first < reach.last; first += kTile) {
      const Span all = reach.within({first, first + kTile});
      if (all.empty()) continue;
      const Index before = tiles;
      tile_.turn_to(all);
      gatherer_.each_group(head, all, [&](const Group& group) {
        const Span keys = group.trim(all);
        const float* q = group.rows_of(q_, queries.first, dim_, spare_q_);
        tile_.place(head, group, keys);
        if (!tile_.compute(head, group, keys, q)) return;
        if (tiles++ == before) pack_values(head, all);
        accumulate(head, group, keys, v_ + (keys.first - all.first) * wide_dim_);
      });
    }
    for (Index i = queries.first; i < queries.last; ++i) finish_row(head, i);
    return tiles;
  }

 private:
  void pack_values(const Head& head, Span keys) {
    Vec spoiled = {};
    for (Index n = 0; n < keys.size(); ++n) {
      for (Index c = 0; c < value_dim_; c += kLanes) {
        const Vec x = load(head.v[keys.first + n] + c, value_dim_ - c);
        spoiled = x - x == 0.f ? spoiled : splat(1.f);
        store(v_ + n * wide_dim_ + c, x);
      }
    }
    finite_ = sum_lanes(spoiled) == 0.f;
  }

  void accumulate(const Head& head, const Group& group, Span keys, float* v) {
    float* weights = tile_.scores;
    for (Index n = 0; n < group.count; n += kLanes) {
      const Index rows = lesser<Index>(group.count - n, kLanes);
      store(shrink_ + n, weigh_rows(head, group.query + n, rows, keys, weights + n * kTile));
    }
    if (finite_) {
      multiply({weights, kTile, 1}, {v, wide_dim_}, {context_, wide_dim_}, group.count,
               keys.size(), wide_dim_);
    } else {
      multiply_skipping_zeros(weights, v, group.count, keys.size());
    }
    for (Index n = 0; n < group.count; ++n) {
      float* out = head.out[group.query[n]];
      const float shrink = shrink_[n], *more = context_ + n * wide_dim_;
      for (Index c = 0, left = value_dim_; left > 0; c += kLanes, left -= kLanes) {
        store(out + c, shrink * load(out + c, left) + load(more + c), left);
      }
    }
  }

  // A masked key may hold NaN, which a weight of 0 would not cancel.
  void multiply_skipping_zeros(const float* weights, const float* v, Index rows, Index keys) {
    clear(context_, rows * wide_dim_);
    for (Index n = 0; n < rows; ++n) {
      for (Index key = 0; key < keys; ++key) {
        const float weight = weights[n * kTile + key];
        if (weight == 0.f) continue;
        add_scaled(context_ + n * wide_dim_, weight, v + key * wide_dim_, wide_dim_);
      }
    }
  }

  const Index dim_, value_dim_, wide_dim_;
  float *const q_, *const spare_q_, *const v_, *const context_;
  Gatherer gatherer_;
  GroupScores tile_;
  bool finite_;  // Whether all of v_ is.
  float shrink_[kGroup];
};

}  // namespace
}  // namespace regard
