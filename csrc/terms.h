// What happens to a tile of scores before the masks: the cap, then the forms of core/terms.py.
//
// Forward and backward lay a tile out differently, and must get the same scores to the last bit.
// So each step here is the same arithmetic on each score, whichever way the tile lies.
#pragma once

#include "offset_table.h"
#include "tokens.h"

namespace regard {
namespace {

// Turns each score s into cap * tanh(s / cap), and writes the derivative if asked.
__attribute__((noinline)) void cap_scores(float cap, Index rows, Index width, float* scores,
                                          float* derivatives) {
  const float inverse = 1.f / cap;
  for (Index r = 0; r < rows; ++r) {
    for (Index at = r * kTile; at < r * kTile + width; at += kLanes) {
      // Near 0 the cap would magnify the rounding of tanh(), so Taylor's series serves there.
      const Vec x = load(scores + at) * inverse, s = x * x;
      const Vec series = -1.f / 3 + s * (2.f / 15 + s * (-17.f / 315 + s * (62.f / 2835)));
      const Vec t = s < 0.09f ? x + x * s * series : tanh(x);
      store(scores + at, cap * t);
      if (derivatives) store(derivatives + at, 1.f - t * t);
    }
  }
}

// From the gradients of capped scores to those of the raw ones. A masked derivative may be NaN.
inline void uncap_gradients(Index rows, Index width, const float* derivatives, float* dscores) {
  for (Index r = 0; r < rows; ++r) {
    for (Index at = r * kTile; at < r * kTile + width; at += kLanes) {
      const Vec dscore = load(dscores + at);
      store(dscores + at, dscore == 0.f ? dscore : dscore * load(derivatives + at));
    }
  }
}

// The terms of one head.
class Terms {
 public:
  explicit Terms(const Head& head)
      : any(head.problem.slopes.data || head.problem.of_key.data || head.problem.by_query.data ||
            head.problem.by_key.data),
        head_(head), p_(head.problem) {}

  const bool any;

  template <class Indices>
  void place_queries(Tokens& tokens, Index count, Indices indices) const {
    tokens.read(count, indices, rows(p_.query_positions), rows(p_.of_query));
  }

  template <class Indices>
  void place_keys(Tokens& tokens, Index count, Indices indices) const {
    tokens.read(count, indices, rows(p_.key_positions), rows(p_.of_key));
  }

  template <Along along>
  void add(const Tokens& of_rows, const Tokens& lanes, float* scores) const {
    if (p_.slopes.data) {
      const float slope = *rows(p_.slopes).data;
      each_vector(of_rows, lanes, scores, [&](Vec score, Index r, Index lane) {
        const Vec offset = lanes.place.minus(lane, of_rows.place, r);
        return score - slope * (Vec)((BitVec)offset & 0x7fffffffu);
      });
    }
    if (p_.of_key.data) {
      each_vector(of_rows, lanes, scores, [&](Vec score, Index r, Index lane) {
        const Vec difference = lanes.level.minus(lane, of_rows.level, r);
        return along == Along::kQueries ? score + difference : score - difference;
      });
    }
    const OffsetTable<const float> by_query{rows(p_.by_query), p_.query_radius, false};
    const OffsetTable<const float> by_key{rows(p_.by_key), p_.key_radius, true};
    if (by_query) by_query.add<along>(of_rows, lanes, scores);
    if (by_key) by_key.add<along>(of_rows, lanes, scores);
  }

 private:
  template <class T>
  Rows<T> rows(const View<T>& view) const { return {view, head_.batch, head_.head}; }

  template <class Change>
  static REGARD_INLINE void each_vector(const Tokens& rows, const Tokens& lanes, float* scores,
                                        Change change) {
    for (Index lane = 0, width = lanes.count; lane < width; lane += kLanes) {
      for (Index r = 0, count = rows.count; r < count; ++r) {
        float* at = scores + r * kTile + lane;
        store(at, change(load(at), r, lane));
      }
    }
  }

  const Head& head_;
  const Problem& p_;
};

// Adds the gradients of a [query][key] tile of scores to those of the terms, if there are any.
inline void collect_term_gradients(const HeadGradient& head, const Tokens& queries,
                                   const Tokens& keys, const float* dscores) {
  const Problem& p = head.problem;
  const OffsetTable<float> by_query{head.own(p.dby_query), p.query_radius, false};
  const OffsetTable<float> by_key{head.own(p.dby_key), p.key_radius, true};
  if (by_query) by_query.collect(queries, keys, dscores);
  if (by_key) by_key.collect(queries, keys, dscores);
  const Rows<double> of_query = head.own(p.dof_query), of_key = head.own(p.dof_key);
  if (!of_key) return;
  Vec columns[kTile / kLanes] = {};
  for (Index r = 0; r < queries.count; ++r) {
    Vec row = {};
    for (Index lane = 0; lane < keys.count; lane += kLanes) {
      row += load(dscores + r * kTile + lane);
      columns[lane / kLanes] += load(dscores + r * kTile + lane);
    }
    *of_query[queries.index[r]] += sum_lanes(row);
  }
  for (Index n = 0; n < keys.count; ++n) *of_key[keys.index[n]] -= columns[n / kLanes][n % kLanes];
}

}  // namespace
}  // namespace regard
