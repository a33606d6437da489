// Dao et al. (2022), "FlashAttention", algorithm 1, for one block of queries.
//
// Queries lie along the lanes, so a tile is [key][query]: the running maximum and sum need no
// sums across lanes, and K and V are read where they lie.
#pragma once

#include "fading.h"
#include "lookahead.h"
#include "terms.h"
#include "weights.h"
#include "workers.h"

namespace regard {
namespace {

class FlashForward {
 public:
  static constexpr Index kQueries = kTile;

  FlashForward(const Problem& p, Scratch& scratch)
      : dim_(p.dim), value_dim_(p.value_dim),
        q_(scratch.take(whole_vectors(dim_) * kTile)),
        context_(scratch.take(value_dim_ * kTile)),
        scores_(scratch.take(kTile * kTile)),
        offsets_(scratch.take(kTile * kTile)),
        values_(scratch.take(kTile * value_dim_)),
        fading_(p) {}

  Index operator()(const Head& head, Span queries) {
    const Span reach = begin(head, queries);
    look_before(head, queries, reach);
    // Where weights fade with distance the nearest tile goes first, then those behind it, then
    // those ahead, so that far ones are known to be negligible.
    const Index own = queries.last - 1 + head.problem.keys - head.problem.queries;
    const Index home = fading_.applies ? clamp(own, reach.first, reach.last - 1) - reach.first : 0;
    Index tiles = 0;
    for (Index n = 0; n * kTile < reach.size(); ++n) {
      const Index first = reach.first + kTile * (n <= home / kTile ? home / kTile - n : n);
      if (!fading_.applies) look_past(head, reach, first + kTile);
      tiles += visit_tile(head, queries, {first, lesser(first + kTile, reach.last)});
    }
    if (!started_) clear(context_, value_dim_ * kTile);
    finish(head, queries);
    return tiles;
  }

 private:
  static constexpr Index kBand = 16;             // Keys in a band of an edge tile.
  static constexpr Index kFetched = kLanes / 4;  // Rows asked for at once: 32 in a whole tile.

  // Returns false if the tile adds nothing. A tile on the edge of the queries' reach is cut into
  // bands of keys, each of which meets only the vectors of queries that can reach it.
  bool visit_tile(const Head& head, Span queries, Span tile) {
    if (common_.covers(tile) || head.mask || head.bias) {
      return visit(head, queries, tile, {0, width_});
    }
    const auto band_at = [&](Index key) { return tile.within({key, key + kBand}); };
    bool any = false;
    for (Index key = tile.first; key < tile.last;) {
      const Span lanes = lanes_reaching(band_at(key));
      const Index first = key;
      do {  // Bands that meet the same lanes go together.
        key += kBand;
      } while (key < tile.last && lanes_reaching(band_at(key)) == lanes);
      if (!lanes.empty()) any |= visit(head, queries, tile.within({first, key}), lanes);
    }
    return any;
  }

  Span lanes_reaching(Span keys) const {
    Span lanes{0, 0};
    for (Index lane = 0; lane < width_; lane += kLanes) {
      if (!reach_[lane / kLanes].within(keys).empty()) lanes = lanes.hull({lane, lane + kLanes});
    }
    return lanes;
  }

  // Returns false if the keys add nothing. The scores in other lanes are never used.
  bool visit(const Head& head, Span queries, Span keys, Span lanes) {
    const Problem& p = head.problem;
    const Terms terms(head);
    if (terms.any) terms.place_keys(keys_, keys.size(), Counting{keys.first});
    const auto norm = [&](Index n) { return norm_[n]; };
    const auto peak = [&](Index n) { return peak_[n]; };
    if (fading_.applies && fading_.rules_out(queries_, keys_, norm, peak)) return false;
    const bool dense = head.mask || head.bias;
    if (dense && !gather_offsets(head, queries, keys)) return false;

    float* scores = scores_ + lanes.first;
    multiply({head.k[keys.first], head.k.stride, 1}, {q_ + lanes.first, kTile}, {scores, kTile},
             keys.size(), dim_, lanes.size(), false, nullptr, &next_);
    if (p.cap) cap_scores(p.cap, keys.size(), lanes.size(), scores, nullptr);
    if (terms.any) terms.add<Along::kQueries>(keys_, queries_, scores_);
    const bool unseen_keys = dense ? add_offsets(keys) : mask_ranges(head, keys, lanes);
    const auto peaks = [&](Index, Index lane) { return load(peak_ + lanes.first + lane); };
    if (fading_.applies && Fading::vanishes(scores, keys.size(), lanes.size(), peaks)) return false;

    if (p.logistic) {
      squash(head, keys, lanes);
    } else {
      exponentiate(keys, lanes);
    }
    if (head.drops()) drop(head, keys, lanes);
    // The first keys write context_, unless they leave out lanes to which others may add.
    const bool add = started_ || lanes.size() < width_;
    if (add && !started_) clear(context_, value_dim_ * kTile);
    started_ = true;
    multiply(values(head, keys, unseen_keys), {scores, kTile}, {context_ + lanes.first, kTile},
             value_dim_, keys.size(), lanes.size(), add, shrink_ + lanes.first, &next_);
    return true;
  }

  // Returns the keys that any of the queries can reach.
  Span begin(const Head& head, Span queries) {
    width_ = whole_vectors(queries.size());
    Span any{0, 0};
    common_ = head.real;
    started_ = false;
    for (Index lane = 0; lane < width_; ++lane) {
      const Index query = lesser(queries.first + lane, queries.last - 1);
      const Span reach = head.reach(query);
      Span& of_vector = reach_[lane / kLanes];
      of_vector = lane % kLanes ? of_vector.hull(reach) : reach;
      common_ = common_.within(reach);
      first_[lane] = reach.first;
      last_[lane] = reach.last;
      peak_[lane] = -kInfinity;
      sum_[lane] = 0;
      if (head.drops()) hash_[lane] = head.row_hash(query);
    }
    for (Index n = 0; n < width_ / kLanes; ++n) any = any.hull(reach_[n]);
    rows_to_lanes(head.q[queries.first], head.q.stride, queries.size(), dim_, q_,
                  head.problem.scale);
    if (const Terms terms(head); terms.any) {
      terms.place_queries(queries_, queries.size(), Counting{queries.first});
    }
    if (fading_.applies) {
      fading_.turn_to(head);
      const float scale = __builtin_fabs(head.problem.scale);
      for (Index n = 0; n < queries.size(); ++n) {
        norm_[n] = scale * Fading::norm(head.q[queries.first + n], dim_);
      }
    }
    return any;
  }

  // Blocks come last first, so the next one reads the rows before these.
  void look_before(const Head& head, Span queries, Span keys) {
    const auto before = [](Span s) { return Span{greater<Index>(s.first - kTile, 0), s.first}; };
    ahead_.restart();
    ahead_.add(head.v, before(keys), value_dim_);
    ahead_.add(head.k, before(keys), dim_);
    ahead_.add(head.q, before(queries), dim_);
    if (head.problem.queries > kTile) ahead_.add(head.out, queries, value_dim_);
  }

  // At the next head if this one is short, or the next tile if the keys overflow the cache.
  void look_past(const Head& head, Span reach, Index key) {
    const Problem& p = head.problem;
    next_.restart();
    if (p.queries <= kTile && p.keys <= kTile) {
      const Index group = p.heads / p.kv_heads;
      next_.add_next(head, p.out, p.queries, value_dim_);
      next_.add_next(head, p.v, p.keys, value_dim_, group);
      next_.add_next(head, p.k, p.keys, dim_, group);
      next_.add_next(head, p.q, p.queries, dim_);
    } else if (reach.size() * (dim_ + value_dim_) > kCached) {
      next_.add(head.v, reach.within({key, key + kTile}), value_dim_);
      next_.add(head.k, reach.within({key, key + kTile}), dim_);
    }
  }

  // Returns false if the tile is wholly masked.
  bool gather_offsets(const Head& head, Span queries, Span keys) {
    bool any = false;
    for (Index n = 0; n < queries.size(); ++n) {
      any |= head.offsets(queries.first + n, keys, scores_ + n * kTile, kTile);
    }
    if (!any) return false;
    for (Index key = 0; key < keys.size(); key += kLanes) {
      Vec seen = {};
      for (Index n = 0; n < queries.size(); ++n) {
        seen = load(scores_ + n * kTile + key) == -kInfinity ? seen : splat(1.f);
      }
      store(seen_ + key, seen);
    }
    rows_to_lanes(scores_, kTile, queries.size(), keys.size(), offsets_);
    return true;
  }

  // This and mask_ranges return whether some key is seen by no query, as marked in seen_.
  bool add_offsets(Span keys) {
    bool unseen = false;
    for (Index n = 0; n < keys.size(); ++n) {
      unseen |= !seen_[n];
      for (Index at = n * kTile; at < n * kTile + width_; at += kLanes) {
        store(scores_ + at, offset_score(load(scores_ + at), load(offsets_ + at)));
      }
    }
    return unseen;
  }

  bool mask_ranges(const Head& head, Span keys, Span lanes) {
    const bool padded = head.any_padding(keys);
    if (!padded && common_.covers(keys)) return false;
    for (Index n = 0; n < keys.size(); ++n) {
      seen_[n] = !head.padding(keys.first + n);
      const int32_t key = seen_[n] ? keys.first + n : -1;  // No range holds -1.
      for (Index lane = lanes.first; lane < lanes.last; lane += kLanes) {
        float* at = scores_ + n * kTile + lane;
        const Vec score = load<IntVec>(first_ + lane) <= key ? load(at) : splat(-kInfinity);
        store(at, load<IntVec>(last_ + lane) > key ? score : splat(-kInfinity));
      }
    }
    return padded;
  }

  // Turns scores into weights relative to the largest score so far, so exp() cannot overflow.
  void exponentiate(Span keys, Span lanes) {
    const Index count = keys.size();
    for (Index lane = lanes.first; lane < lanes.last; lane += kLanes) {
      float* column = scores_ + lane;
      const Vec before = load(peak_ + lane);
      Vec even = before, odd = load(column + (count - 1) * kTile);
      for (Index n = 0; n + 1 < count; n += 2) {
        even = greater(load(column + n * kTile), even);
        odd = greater(load(column + (n + 1) * kTile), odd);
      }
      const Vec peak = greater(odd, even), base = finite_peak(peak), shrink = exp(before - base);
      Vec sum = {};
      ahead_.fetch(kFetched);
#pragma GCC unroll 4
      for (Index n = 0; n < count; ++n) {
        const Vec weight = exp(load(column + n * kTile) - base);
        sum += weight;
        store(column + n * kTile, weight);
      }
      ahead_.fetch(kFetched);
      store(peak_ + lane, peak);
      store(shrink_ + lane, shrink);
      store(sum_ + lane, load(sum_ + lane) * shrink + sum);
    }
  }

  // Turns scores into logistic weights.
  void squash(const Head& head, Span keys, Span lanes) {
    const float shift = head.problem.shift;
    for (Index lane = lanes.first; lane < lanes.last; lane += kLanes) {
      Vec sum = load(sum_ + lane);
      for (Index n = 0; n < keys.size(); ++n) {
        const Vec weight = logistic(load(scores_ + n * kTile + lane) + shift);
        sum += weight;
        store(scores_ + n * kTile + lane, weight);
      }
      store(shrink_ + lane, splat(1.f));
      store(sum_ + lane, sum);
    }
  }

  void drop(const Head& head, Span keys, Span lanes) {
    for (Index lane = lanes.first; lane < lanes.last; lane += kLanes) {
      const BitVec hashes = load<BitVec>(hash_ + lane);
      for (Index n = 0; n < keys.size(); ++n) {
        float* at = scores_ + n * kTile + lane;
        store(at, load(at) * head.kept(hashes, IntVec{} + int32_t(keys.first + n)));
      }
    }
  }

  // V transposed. A key that nobody sees may hold NaN, which a weight of 0 would not cancel.
  Scalars values(const Head& head, Span keys, bool unseen_keys) {
    if (!unseen_keys) return {head.v[keys.first], 1, head.v.stride};
    for (Index n = 0; n < keys.size(); ++n) {
      if (seen_[n]) {
        copy_scaled(values_ + n * value_dim_, 1.f, head.v[keys.first + n], value_dim_);
      } else {
        clear(values_ + n * value_dim_, value_dim_);
      }
    }
    return {values_, 1, value_dim_};
  }

  void finish(const Head& head, Span queries) {
    for (Index lane = 0; lane < width_; lane += kLanes) {
      const Vec share = share_of(head, load(sum_ + lane));
      store(sum_ + lane, share);
      store(peak_ + lane, finite_peak(load(peak_ + lane)));
      for (Index c = 0; c < value_dim_; ++c) {
        float* at = context_ + c * kTile + lane;
        store(at, share == 0.f ? Vec{} : load(at) * share);
      }
    }
    lanes_to_rows(context_, queries.size(), value_dim_, head.out[queries.first], head.out.stride);
    for (Index n = 0; n < queries.size(); ++n) {
      head.stats[queries.first + n][0] = peak_[n];
      head.stats[queries.first + n][1] = sum_[n];
    }
  }

  const Index dim_, value_dim_;
  float *const q_, *const context_, *const scores_, *const offsets_, *const values_;
  Index width_;  // The queries, rounded up to whole vectors.
  Span common_;  // The keys that all of them can reach.
  Span reach_[kTile / kLanes];  // The keys that some query of each vector can.
  bool started_;                // Whether context_ has been written.
  alignas(64) float peak_[kTile], sum_[kTile], shrink_[kTile], seen_[kTile], norm_[kTile];
  alignas(64) int32_t first_[kTile], last_[kTile];
  alignas(64) uint32_t hash_[kTile];
  Tokens queries_, keys_;
  Fading fading_;
  Lookahead ahead_, next_;
};

}  // namespace
}  // namespace regard
