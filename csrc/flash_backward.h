// Dao (2023), "FlashAttention-2", algorithm 2, for one head.
//
// Keys lie along the lanes, so a tile is [query][key], and its rows are the queries that see it.
// The weights are computed again from the saved row statistics.
#pragma once

#include "fading.h"
#include "group_scores.h"
#include "weights.h"

namespace regard {
namespace {

class FlashBackward {
 public:
  FlashBackward(const Problem& p, Scratch& scratch)
      : queries_(p.queries), dim_(p.dim), value_dim_(p.value_dim), wide_dim_(whole_vectors(dim_)),
        q_(scratch.take(queries_ * dim_)),
        dout_(scratch.take(queries_ * value_dim_)),
        dq_(scratch.take(queries_ * wide_dim_)),
        expected_(scratch.take(queries_)),
        norms_(scratch.take(queries_)),
        v_(scratch.take(whole_vectors(value_dim_) * kTile)),
        k_rows_(scratch.take(kTile * wide_dim_)),
        dk_(scratch.take(dim_ * kTile)),
        dv_(scratch.take(value_dim_ * kTile)),
        dscores_(scratch.take(kGroup * kTile)),
        spare_q_(scratch.take(kGroup * wide_dim_)),
        spare_dout_(scratch.take(kGroup * value_dim_)),
        gatherer_(p, scratch, queries_),
        tile_(p, scratch),
        fading_(p) {}

  Index operator()(const HeadGradient& head) {
    const Problem& p = head.problem;
    pack_queries(head);
    const Span reach = gatherer_.survey(head, {0, queries_});
    Index tiles = 0;
    for (Index first = head.split * kTile; first < p.keys; first += p.splits * kTile) {
      const Span all{first, lesser(first + kTile, p.keys)}, keys = all.within(reach);
      const Index visited = keys.empty() ? 0 : visit_keys(head, keys);
      if (visited) {
        head.clear_keys({all.first, keys.first});
        head.clear_keys({keys.last, all.last});
      } else {
        head.clear_keys(all);
      }
      tiles += visited;
    }
    for (Index i = 0; i < queries_; ++i) {
      copy_scaled(head.dq[i], p.scale, dq_ + i * wide_dim_, dim_);
    }
    return tiles;
  }

 private:
  void pack_queries(const HeadGradient& head) {
    for (Index i = 0; i < queries_; ++i) {
      if (head.stats[i][1] == 0.f) {  // A row with no key adds nothing, even if it holds NaN.
        clear(q_ + i * dim_, dim_);
        clear(dout_ + i * value_dim_, value_dim_);
        expected_[i] = 0.f;
      } else {
        copy_scaled(q_ + i * dim_, head.problem.scale, head.q[i], dim_);
        copy_scaled(dout_ + i * value_dim_, 1.f, head.dout[i], value_dim_);
        expected_[i] = head.expected(i);
      }
    }
    clear(dq_, queries_ * wide_dim_);
    if (!fading_.applies) return;
    fading_.turn_to(head);
    for (Index i = 0; i < queries_; ++i) norms_[i] = Fading::norm(q_ + i * dim_, dim_);
  }

  void pack_keys(const HeadGradient& head, Span keys) {
    rows_to_lanes(head.v[keys.first], head.v.stride, keys.size(), value_dim_, v_);
    // This copy is only multiplied by score gradients, whose 0 must cancel a masked key's NaN.
    for (Index n = 0; n < keys.size(); ++n) {
      for (Index c = 0; c < dim_; c += kLanes) {
        const Vec x = load(head.k[keys.first + n] + c, dim_ - c);
        store(k_rows_ + n * wide_dim_ + c, x - x == 0.f ? x : Vec{});
      }
    }
  }

  Index visit_keys(const HeadGradient& head, Span all) {
    Index tiles = 0;
    tile_.turn_to(all);
    gatherer_.each_group(head, all, [&](const Group& group) {
      // The first group writes dk_ and dv_, to which the others add, so it takes every key.
      const Span keys = tiles ? group.trim(all) : all;
      const auto norm = [&](Index n) { return norms_[group.query[n]]; };
      const auto peak = [&](Index n, Index = 0) { return head.stats[group.query[n]][0]; };
      const bool fades = fading_.applies;
      tile_.place(head, group, keys);
      if (fades && fading_.rules_out(tile_.query_tokens, tile_.key_tokens, norm, peak)) return;
      const float* q = group.rows_of(q_, 0, dim_, spare_q_);
      if (!tile_.compute(head, group, keys, q)) return;
      if (fades && Fading::vanishes(tile_.scores, group.count, keys.size(), peak)) return;
      if (!tiles) pack_keys(head, all);
      const float* dout = group.rows_of(dout_, 0, value_dim_, spare_dout_);
      differentiate(head, group, keys, dout);
      accumulate(group, keys, q, dout, tiles++ > 0);
    });
    if (tiles) {
      const bool add = !head.first_of_group;
      lanes_to_rows(dk_, all.size(), dim_, head.dk[all.first], head.dk.stride, add);
      lanes_to_rows(dv_, all.size(), value_dim_, head.dv[all.first], head.dv.stride, add);
    }
    return tiles;
  }

  // Leaves the weights in place of the scores, and the gradients of the dot products in dscores_.
  void differentiate(const HeadGradient& head, const Group& group, Span keys, const float* dout) {
    const Index rows = group.count, width = whole_vectors(keys.size());
    multiply({dout, value_dim_, 1}, {v_, kTile}, {dscores_, kTile}, rows, value_dim_, width);
    with_weights_of(head, [&](auto logistic, auto drops) {
      for (Index n = 0; n < rows; ++n) {
        const Index query = group.query[n];
        differentiate_row<logistic.value, drops.value>(
            head, query, keys, expected_[query], tile_.scores + n * kTile, dscores_ + n * kTile);
      }
    });
    for (Index n = 0; head.dbias && n < rows; ++n) {
      add_scaled(head.dbias[group.query[n]] + keys.first, 1.f, dscores_ + n * kTile, keys.size());
    }
    collect_term_gradients(head, tile_.query_tokens, tile_.key_tokens, dscores_);
    if (head.problem.cap) uncap_gradients(rows, width, tile_.cap_derivatives, dscores_);
  }

  void accumulate(const Group& group, Span keys, const float* q, const float* dout, bool add) {
    const Index rows = group.count, width = whole_vectors(keys.size());
    multiply({dout, 1, value_dim_}, {tile_.scores, kTile}, {dv_, kTile}, value_dim_, rows, width,
             add);
    multiply({q, 1, dim_}, {dscores_, kTile}, {dk_, kTile}, dim_, rows, width, add);
    const bool in_place = group.adjacent();
    float* dq = in_place ? dq_ + group.query[0] * wide_dim_ : spare_q_;
    multiply({dscores_, kTile, 1}, {k_rows_, wide_dim_}, {dq, wide_dim_}, rows, keys.size(),
             wide_dim_, in_place);
    for (Index n = 0; !in_place && n < rows; ++n) {
      add_scaled(dq_ + group.query[n] * wide_dim_, 1.f, dq + n * wide_dim_, wide_dim_);
    }
  }

  const Index queries_, dim_, value_dim_, wide_dim_;
  float *const q_, *const dout_, *const dq_, *const expected_, *const norms_;  // The whole head.
  float *const v_, *const k_rows_, *const dk_, *const dv_;     // One tile of keys.
  float *const dscores_, *const spare_q_, *const spare_dout_;  // One group of queries.
  Gatherer gatherer_;
  GroupScores tile_;
  Fading fading_;
};

}  // namespace
}  // namespace regard
