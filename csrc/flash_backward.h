// Dao (2023), "FlashAttention-2", algorithm 2, for one head.
//
// Keys lie along the lanes, so a tile is [query][key]. The weights are computed again from the
// saved row statistics. Every score is summed in forward's order from the same scaled query:
// a huge score that came out one bit larger here would overflow exp().
#pragma once

#include "head.h"
#include "matrix.h"
#include "workers.h"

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
        k_(scratch.take(wide_dim_ * kTile)),
        v_(scratch.take(whole_vectors(value_dim_) * kTile)),
        k_rows_(scratch.take(kTile * wide_dim_)),
        dk_(scratch.take(dim_ * kTile)),
        dv_(scratch.take(value_dim_ * kTile)),
        weights_(scratch.take(kBlock * kTile)),
        dscores_(scratch.take(kBlock * kTile)),
        offsets_(scratch.take(kBlock * kTile)),
        reach_(scratch.take<Reach>(divide_up(queries_, kBlock))) {}

  Index operator()(const HeadGradient& head) {
    const Problem& p = head.problem;
    pack_queries(head);
    Index tiles = 0;
    for (Index first = head.split * kTile; first < p.keys; first += p.splits * kTile) {
      const Span all{first, lesser(first + kTile, p.keys)}, keys = all.within(head.real);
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
  static constexpr Index kBlock = 48;  // Queries in a tile.

  // The keys that any query of a block can reach, and that all of them can.
  struct Reach {
    Span any, common;
  };

  void pack_queries(const HeadGradient& head) {
    for (Index i = 0; i < queries_; ++i) {
      if (head.stats[i][1] == 0.f) {  // A row with no key adds nothing, even if it holds NaN.
        clear(q_ + i * dim_, dim_);
        clear(dout_ + i * value_dim_, value_dim_);
      } else {
        copy_scaled(q_ + i * dim_, head.problem.scale, head.q[i], dim_);
        copy_scaled(dout_ + i * value_dim_, 1.f, head.dout[i], value_dim_);
      }
      expected_[i] = dot(dout_ + i * value_dim_, head.out[i], value_dim_);
      const Span keys = head.reach(i);
      Reach& block = reach_[i / kBlock];
      if (i % kBlock == 0) block = {keys, keys};
      block = {block.any.hull(keys), block.common.within(keys)};
    }
    clear(dq_, queries_ * wide_dim_);
  }

  void pack_keys(const HeadGradient& head, Span keys) {
    rows_to_lanes(head.k[keys.first], head.k.stride, keys.size(), dim_, k_);
    rows_to_lanes(head.v[keys.first], head.v.stride, keys.size(), value_dim_, v_);
    // This copy is only multiplied by score gradients, whose 0 must cancel a masked key's NaN.
    for (Index n = 0; n < keys.size(); ++n) {
      for (Index c = 0; c < dim_; c += kLanes) {
        const Vec x = load(head.k[keys.first + n] + c, dim_ - c);
        store(k_rows_ + n * wide_dim_ + c, x - x == 0.f ? x : Vec{});
      }
    }
  }

  Index visit_keys(const HeadGradient& head, Span keys) {
    const Index width = whole_vectors(keys.size());
    const bool dense = head.mask || head.bias || head.any_padding(keys);
    Index tiles = 0;
    for (Index first = 0; first < queries_; first += kBlock) {
      const Reach& reach = reach_[first / kBlock];
      if (reach.any.within(keys).empty()) continue;
      const Span queries{first, lesser(first + kBlock, queries_)};
      if (dense && !gather_offsets(head, queries, keys)) continue;
      if (!tiles) pack_keys(head, keys);

      const Index rows = queries.size();
      const float *q = q_ + first * dim_, *dout = dout_ + first * value_dim_;
      multiply({q, dim_, 1}, {k_, kTile}, {weights_, kTile}, rows, dim_, width);
      multiply({dout, value_dim_, 1}, {v_, kTile}, {dscores_, kTile}, rows, value_dim_, width);
      if (dense) {
        add_offsets(rows, width);
      } else if (width > keys.size() || !reach.common.covers(keys)) {
        mask_ranges(head, queries, keys);
      }
      if (head.drops()) {
        differentiate<true>(head, queries, keys);
      } else {
        differentiate<false>(head, queries, keys);
      }
      if (head.dbias) add_bias_gradient(head, queries, keys);
      const bool add = tiles++ > 0;
      multiply({dout, 1, value_dim_}, {weights_, kTile}, {dv_, kTile}, value_dim_, rows, width, add);
      multiply({q, 1, dim_}, {dscores_, kTile}, {dk_, kTile}, dim_, rows, width, add);
      multiply({dscores_, kTile, 1}, {k_rows_, wide_dim_}, {dq_ + first * wide_dim_, wide_dim_},
               rows, keys.size(), wide_dim_, true);
    }
    if (tiles) {
      const bool add = !head.first_of_group;
      lanes_to_rows(dk_, keys.size(), dim_, head.dk[keys.first], head.dk.stride, add);
      lanes_to_rows(dv_, keys.size(), value_dim_, head.dv[keys.first], head.dv.stride, add);
    }
    return tiles;
  }

  // Returns false if the tile is wholly masked.
  bool gather_offsets(const Head& head, Span queries, Span keys) {
    bool any = false;
    for (Index n = 0; n < queries.size(); ++n) {
      any |= head.offsets(queries.first + n, keys, offsets_ + n * kTile, kTile);
    }
    return any;
  }

  void add_offsets(Index rows, Index width) {
    for (Index n = 0; n < rows; ++n) {
      for (Index at = n * kTile; at < n * kTile + width; at += kLanes) {
        store(weights_ + at, offset_score(load(weights_ + at), load(offsets_ + at)));
      }
    }
  }

  void mask_ranges(const Head& head, Span queries, Span keys) {
    for (Index n = 0; n < queries.size(); ++n) {
      const Span open = head.reach(queries.first + n).within(keys);
      for (Index lane = 0; lane < keys.size(); lane += kLanes) {
        float* at = weights_ + n * kTile + lane;
        const IntVec key = counting_from(keys.first + lane);
        const Vec score = key >= int32_t(open.first) ? load(at) : splat(-kInfinity);
        store(at, key < int32_t(open.last) ? score : splat(-kInfinity));
      }
    }
  }

  // From scores and dout . v, to the weights as applied and the gradients of the scores.
  template <bool Drops>
  void differentiate(const Head& head, Span queries, Span keys) {
    for (Index i = queries.first; i < queries.last; ++i) {
      const float peak = head.stats[i][0], share = head.stats[i][1], expected = expected_[i];
      const BitVec hashes = BitVec{} + (Drops ? head.row_hash(i) : 0u);
      float* weights = weights_ + (i - queries.first) * kTile;
      float* dscores = dscores_ + (i - queries.first) * kTile;
      for (Index lane = 0; lane < keys.size(); lane += kLanes) {
        const Vec weight = exp(load(weights + lane) - peak) * share;
        const Vec kept = Drops ? head.kept(hashes, counting_from(keys.first + lane)) : splat(1.f);
        const Vec dscore = weight * (kept * load(dscores + lane) - expected);
        store(dscores + lane, weight == 0.f ? Vec{} : dscore);
        store(weights + lane, weight * kept);
      }
    }
  }

  void add_bias_gradient(const HeadGradient& head, Span queries, Span keys) {
    for (Index n = 0; n < queries.size(); ++n) {
      add_scaled(head.dbias[queries.first + n] + keys.first, 1.f, dscores_ + n * kTile, keys.size());
    }
  }

  const Index queries_, dim_, value_dim_, wide_dim_;
  // The whole head. expected_ is dout . out, the mean of dout . v under the weights.
  float *const q_, *const dout_, *const dq_, *const expected_;
  float *const k_, *const v_, *const k_rows_, *const dk_, *const dv_;  // One block of keys.
  float *const weights_, *const dscores_, *const offsets_;             // One tile.
  Reach* const reach_;
};

}  // namespace
}  // namespace regard
