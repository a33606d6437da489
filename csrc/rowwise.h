// The flash algorithm with tiles one query high, and channels along the lanes.
//
// It serves the additive score, which is no matrix product, and calls with too few queries to
// fill a vector, such as one step of a decoder.
#pragma once

#include "sight.h"
#include "terms.h"
#include "weights.h"
#include "workers.h"

namespace regard {
namespace {

REGARD_INLINE float pair_score(const Head& head, const float* q, const float* k) {
  const Index dim = head.problem.dim;
  if (!head.vector) return dot(q, k, dim) * float(head.problem.scale);
  Vec sum = {};
  for (Index c = 0; c < dim; c += kLanes) {
    sum += load(head.vector.data + c, dim - c) * tanh(load(q + c, dim - c) + load(k + c, dim - c));
  }
  return sum_lanes(sum);
}

// The finished scores of one query against a tile of keys.
struct RowScores {
  alignas(64) float scores[kTile], cap_derivatives[kTile];
  Tokens query_tokens, key_tokens;  // Read only if the head has terms.

  // Returns false if all are masked. Masked keys are never read. Not inlined, so that backward gets
  // forward's scores to the last bit.
  __attribute__((noinline)) bool compute(const Head& head, Index query, Span keys) {
    const Problem& p = head.problem;
    const Index width = whole_vectors(keys.size());
    const KeyBits visible =
        has_gaps(p) ? TileSight(head, keys)(query, {0, p.span_count}) : ~KeyBits{0};
    alignas(64) float offsets[kTile];
    if (!visible || !head.offsets(query, keys, offsets, width)) return false;
    if (has_gaps(p)) keep_only(visible, offsets, width);
    for (Index n = 0; n < width; ++n) {
      const bool masked = offsets[n] == -kInfinity;
      scores[n] = masked ? 0.f : pair_score(head, head.q[query], head.k[keys.first + n]);
    }
    if (p.cap) cap_scores(p.cap, 1, width, scores, cap_derivatives);
    if (const Terms terms(head); terms.any) {
      terms.place_queries(query_tokens, 1, Counting{query});
      terms.place_keys(key_tokens, keys.size(), Counting{keys.first});
      terms.add<Along::kKeys>(query_tokens, key_tokens, scores);
    }
    for (Index n = 0; n < width; n += kLanes) {
      store(scores + n, offset_score(load(scores + n), load(offsets + n)));
    }
    return true;
  }
};

class RowForward {
 public:
  static constexpr Index kQueries = kTile;

  RowForward(const Problem& p, Scratch&) : value_dim_(p.value_dim) {}

  Index operator()(const Head& head, Span queries) {
    Index tiles = 0;
    for (Index i = queries.first; i < queries.last; ++i) tiles += attend(head, i);
    return tiles;
  }

 private:
  Index attend(const Head& head, Index query) {
    const Span reach = head.reach(query);
    float *out = head.out[query], *weights = tile_.scores;
    begin_row(head, query);
    Index tiles = 0;
    for (Index first = reach.first; first < reach.last; first += kTile) {
      const Span keys{first, lesser(first + kTile, reach.last)};
      if (!tile_.compute(head, query, keys)) continue;
      const float shrink = weigh_rows(head, &query, 1, keys, weights)[0];
      if (tiles++) copy_scaled(out, shrink, out, value_dim_);
      for (Index n = 0; n < keys.size(); ++n) {
        if (weights[n] != 0.f) add_scaled(out, weights[n], head.v[first + n], value_dim_);
      }
    }
    finish_row(head, query);
    return tiles;
  }

  const Index value_dim_;
  RowScores tile_;
};

class RowBackward {
 public:
  RowBackward(const Problem& p, Scratch&) : dim_(p.dim), value_dim_(p.value_dim) {}

  Index operator()(const HeadGradient& head) {
    const Problem& p = head.problem;
    for (Index i = 0; i < p.queries; ++i) clear(head.dq[i], dim_);
    if (head.dvector) clear(head.dvector.data, dim_);
    Index tiles = 0;
    for (Index first = head.split * kTile; first < p.keys; first += p.splits * kTile) {
      const Span all{first, lesser(first + kTile, p.keys)};
      head.clear_keys(all);
      for (Index i = 0; i < p.queries; ++i) {
        const Span keys = all.within(head.reach(i));
        if (keys.empty() || !tile_.compute(head, i, keys)) continue;
        differentiate(head, i, keys);
        accumulate(head, i, keys);
        ++tiles;
      }
    }
    return tiles;
  }

 private:
  // Leaves the weights in place of the scores, and the gradients of the raw scores in dscores_.
  void differentiate(const HeadGradient& head, Index query, Span keys) {
    const Index width = whole_vectors(keys.size());
    for (Index n = 0; n < width; ++n) {
      const bool masked = tile_.scores[n] == -kInfinity;
      dscores_[n] = masked ? 0.f : dot(head.dout[query], head.v[keys.first + n], value_dim_);
    }
    with_weights_of(head, [&](auto logistic, auto drops) {
      differentiate_row<logistic.value, drops.value>(head, query, keys, head.expected(query),
                                                     tile_.scores, dscores_);
    });
    if (head.dbias) add_scaled(head.dbias[query] + keys.first, 1.f, dscores_, keys.size());
    collect_term_gradients(head, tile_.query_tokens, tile_.key_tokens, dscores_);
    if (head.problem.cap) uncap_gradients(1, width, tile_.cap_derivatives, dscores_);
  }

  void accumulate(const HeadGradient& head, Index query, Span keys) {
    for (Index n = 0; n < keys.size(); ++n) {
      const Index key = keys.first + n;
      const float weight = tile_.scores[n], dscore = dscores_[n];
      if (weight != 0.f) add_scaled(head.dv[key], weight, head.dout[query], value_dim_);
      if (dscore == 0.f) continue;
      if (head.vector) {
        through_tanh(head, query, key, dscore);
      } else {
        const float scaled = dscore * float(head.problem.scale);
        add_scaled(head.dq[query], scaled, head.k[key], dim_);
        add_scaled(head.dk[key], scaled, head.q[query], dim_);
      }
    }
  }

  void through_tanh(const HeadGradient& head, Index query, Index key, float dscore) {
    const float *q = head.q[query], *k = head.k[key], *vector = head.vector.data;
    float *dq = head.dq[query], *dk = head.dk[key], *dvector = head.dvector.data;
    for (Index c = 0, left = dim_; left > 0; c += kLanes, left -= kLanes) {
      const Vec hidden = tanh(load(q + c, left) + load(k + c, left));
      const Vec dsum = dscore * load(vector + c, left) * (1.f - hidden * hidden);
      add_to(dq + c, dsum, left);
      add_to(dk + c, dsum, left);
      add_to(dvector + c, dscore * hidden, left);
    }
  }

  const Index dim_, value_dim_;
  RowScores tile_;
  alignas(64) float dscores_[kTile];
};

}  // namespace
}  // namespace regard
