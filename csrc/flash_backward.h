// Dao (2023), "FlashAttention-2", algorithm 2, for one head.
//
// Keys lie along the lanes, so a tile is [query][key], and its rows are the queries that see it.
// The weights are computed again from the saved row statistics.
#pragma once

#include "fading.h"
#include "group_scores.h"
#include "held_queries.h"
#include "lookahead.h"
#include "weights.h"

namespace regard {
namespace {

class FlashBackward {
 public:
  FlashBackward(const Problem& p, Scratch& scratch)
      : queries_(p.queries), dim_(p.dim), value_dim_(p.value_dim), wide_dim_(whole_vectors(dim_)),
        v_(scratch.take(whole_vectors(value_dim_) * kTile)),
        k_rows_(scratch.take(kTile * wide_dim_)),
        dk_(scratch.take(dim_ * kTile)),
        dv_(scratch.take(value_dim_ * kTile)),
        dscores_(scratch.take(kGroup * kTile)),
        spare_q_(scratch.take(kGroup * wide_dim_)),
        spare_dout_(scratch.take(kGroup * value_dim_)),
        held_(p, scratch),
        gatherer_(p, scratch, queries_),
        tile_(p, scratch),
        fading_(p) {}

  Index operator()(const HeadGradient& head) {
    const Problem& p = head.problem;
    held_.restart();
    if (fading_.applies) fading_.turn_to(head);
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
    held_.advance(head, {queries_, queries_});
    return tiles;
  }

 private:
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

  void look_past(const HeadGradient& head, Span queries, Span keys) {
    const Index step = head.problem.splits * kTile;
    const Span next_keys = head.real.within({keys.first + step, keys.last + step});
    const Span next_queries{queries.last, lesser(queries.last + kTile, queries_)};
    ahead_.restart();
    ahead_.add(head.v, next_keys, value_dim_);
    ahead_.add(head.k, next_keys, dim_);
    ahead_.add(head.out, next_queries, value_dim_);
    ahead_.add(head.dout, next_queries, value_dim_);
    ahead_.add(head.q, next_queries, dim_);
  }

  // At the next head if this one is short, or the next group if the queries overflow the cache.
  void look_past(const HeadGradient& head, const Group& group, Span queries) {
    const Problem& p = head.problem;
    if (p.queries <= kTile && p.keys <= kTile) {
      if (group.query[0] >= kGroup) return;
      const Index shared = p.heads / p.kv_heads;
      next_.restart();
      next_.add_next(head, p.dq, queries_, dim_);
      next_.add_next(head, p.dv, p.keys, value_dim_, shared);
      next_.add_next(head, p.dk, p.keys, dim_, shared);
      next_.add_next(head, p.v, p.keys, value_dim_, shared);
      next_.add_next(head, p.k, p.keys, dim_, shared);
      next_.add_next(head, p.out, queries_, value_dim_);
      next_.add_next(head, p.dout, queries_, value_dim_);
      next_.add_next(head, p.q, queries_, dim_);
    } else if (queries.size() * (2 * dim_ + value_dim_) > 2 * kCached) {
      const Index after = group.query[group.count - 1] + 1, row = after - held_.origin;
      const Index rows = lesser(kGroup, queries.last - after);
      next_.restart();
      next_.add(held_.dq + row * wide_dim_, wide_dim_, rows, wide_dim_);
      next_.add(held_.dout + row * value_dim_, value_dim_, rows, value_dim_);
      next_.add(held_.q + row * dim_, dim_, rows, dim_);
    }
  }

  Index visit_keys(const HeadGradient& head, Span all) {
    Index tiles = 0;
    const Span queries = gatherer_.in_play(all);
    held_.advance(head, queries);
    look_past(head, queries, all);
    tile_.turn_to(all);
    gatherer_.each_group(head, all, [&](const Group& group) {
      const Span keys = group.trim(all);
      const auto norm = [&](Index n) { return held_.norms[group.query[n]]; };
      const auto peak = [&](Index n, Index = 0) { return head.stats[group.query[n]][0]; };
      const bool fades = fading_.applies;
      tile_.place(head, group, keys);
      if (fades && fading_.rules_out(tile_.query_tokens, tile_.key_tokens, norm, peak)) return;
      look_past(head, group, queries);
      const float* q = group.rows_of(held_.q, held_.origin, dim_, spare_q_);
      if (!tile_.compute(head, group, keys, q, &next_)) return;
      if (fades && Fading::vanishes(tile_.scores, group.count, keys.size(), peak)) return;
      if (!tiles) pack_keys(head, all);
      const float* dout = group.rows_of(held_.dout, held_.origin, value_dim_, spare_dout_);
      // The first group writes dk_ and dv_, unless it leaves out keys to which others may add.
      const bool add = tiles || !keys.covers(all);
      if (add && !tiles) {
        clear(dk_, dim_ * kTile);
        clear(dv_, value_dim_ * kTile);
      }
      const Index skipped = keys.first - all.first;
      differentiate(head, group, keys, skipped, dout);
      accumulate(group, keys, skipped, q, dout, add);
      ++tiles;
    });
    if (tiles) {
      const bool add = !head.first_of_group;
      lanes_to_rows(dk_, all.size(), dim_, head.dk[all.first], head.dk.stride, add);
      lanes_to_rows(dv_, all.size(), value_dim_, head.dv[all.first], head.dv.stride, add);
    }
    return tiles;
  }

  // Leaves the weights in place of the scores, and the gradients of the dot products in dscores_.
  void differentiate(const HeadGradient& head, const Group& group, Span keys, Index skipped,
                     const float* dout) {
    const Index rows = group.count, width = whole_vectors(keys.size());
    multiply({dout, value_dim_, 1}, {v_ + skipped, kTile}, {dscores_, kTile}, rows, value_dim_,
             width, false, nullptr, &next_);
    with_weights_of(head, [&](auto logistic, auto drops) {
      for (Index n = 0; n < rows; ++n) {
        const Index query = group.query[n];
        ahead_.fetch(1);
        differentiate_row<logistic.value, drops.value>(
            head, query, keys, held_.expected[query], tile_.scores + n * kTile,
            dscores_ + n * kTile);
      }
    });
    for (Index n = 0; head.dbias && n < rows; ++n) {
      add_scaled(head.dbias[group.query[n]] + keys.first, 1.f, dscores_ + n * kTile, keys.size());
    }
    collect_term_gradients(head, tile_.query_tokens, tile_.key_tokens, dscores_);
    if (head.problem.cap) uncap_gradients(rows, width, tile_.cap_derivatives, dscores_);
  }

  void accumulate(const Group& group, Span keys, Index skipped, const float* q, const float* dout,
                  bool add) {
    const Index rows = group.count, width = whole_vectors(keys.size());
    multiply({dout, 1, value_dim_}, {tile_.scores, kTile}, {dv_ + skipped, kTile}, value_dim_, rows,
             width, add, nullptr, &next_);
    multiply({q, 1, dim_}, {dscores_, kTile}, {dk_ + skipped, kTile}, dim_, rows, width, add,
             nullptr, &next_);
    const auto dq_of = [&](Index n) {
      return held_.dq + (group.query[n] - held_.origin) * wide_dim_;
    };
    const bool in_place = group.adjacent();
    float* dq = in_place ? dq_of(0) : spare_q_;
    multiply({dscores_, kTile, 1}, {k_rows_ + skipped * wide_dim_, wide_dim_}, {dq, wide_dim_},
             rows, keys.size(), wide_dim_, in_place, nullptr, &next_);
    for (Index n = 0; !in_place && n < rows; ++n) {
      add_scaled(dq_of(n), 1.f, dq + n * wide_dim_, wide_dim_);
    }
  }

  const Index queries_, dim_, value_dim_, wide_dim_;
  float *const v_, *const k_rows_, *const dk_, *const dv_;     // One tile of keys.
  float *const dscores_, *const spare_q_, *const spare_dout_;  // One group of queries.
  HeldQueries held_;
  Gatherer gatherer_;
  GroupScores tile_;
  Fading fading_;
  Lookahead ahead_, next_;
};

}  // namespace
}  // namespace regard
