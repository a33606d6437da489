// The flash algorithm with tiles one query high, and channels along the lanes.
//
// It serves the additive score, which is no matrix product, and calls with too few queries to
// fill a vector, such as one step of a decoder.
#pragma once

#include "head.h"
#include "matrix.h"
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

// Fills a tile with one query's scores; returns false if all are masked. Masked keys are never
// read. Not inlined, so that backward gets forward's scores to the last bit.
__attribute__((noinline)) bool score_row(const Head& head, Index query, Span keys, float* scores) {
  if (!head.offsets(query, keys, scores, whole_vectors(keys.size()))) return false;
  for (Index n = 0; n < keys.size(); ++n) {
    if (scores[n] == -kInfinity) continue;
    scores[n] += pair_score(head, head.q[query], head.k[keys.first + n]);
  }
  return true;
}

REGARD_INLINE Vec kept_in_row(const Head& head, Index query, Index first_key) {
  if (!head.drops()) return splat(1.f);
  return head.kept(BitVec{} + head.row_hash(query), counting_from(first_key));
}

class RowForward {
 public:
  RowForward(const Problem& p, Scratch&) : value_dim_(p.value_dim) {}

  Index operator()(const Head& head, Span queries) {
    Index tiles = 0;
    for (Index i = queries.first; i < queries.last; ++i) tiles += attend(head, i);
    return tiles;
  }

 private:
  Index attend(const Head& head, Index query) {
    const Span reach = head.reach(query);
    float* out = head.out[query];
    clear(out, value_dim_);
    float peak = -kInfinity;
    Vec sums = {};
    Index tiles = 0;
    for (Index first = reach.first; first < reach.last; first += kTile) {
      const Span keys{first, lesser(first + kTile, reach.last)};
      if (!score_row(head, query, keys, weights_)) continue;
      const float before = peak;
      for (Index n = 0; n < keys.size(); ++n) peak = greater(weights_[n], peak);
      const Vec base = finite_peak(splat(peak)), shrink = exp(before - base);
      sums *= shrink;
      for (Index n = 0; n < keys.size(); n += kLanes) {
        const Vec weight = exp(load(weights_ + n) - base);
        sums += weight;
        store(weights_ + n, weight * kept_in_row(head, query, first + n));
      }
      if (tiles++) copy_scaled(out, shrink[0], out, value_dim_);
      for (Index n = 0; n < keys.size(); ++n) {
        if (weights_[n] != 0.f) add_scaled(out, weights_[n], head.v[first + n], value_dim_);
      }
    }
    const float share = reciprocal_or_zero(splat(sum_lanes(sums)))[0];
    copy_scaled(out, share, out, value_dim_);
    head.stats[query][0] = finite_peak(splat(peak))[0];
    head.stats[query][1] = share;
    return tiles;
  }

  const Index value_dim_;
  alignas(64) float weights_[kTile];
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
        if (keys.empty() || !score_row(head, i, keys, weights_)) continue;
        differentiate(head, i, keys);
        ++tiles;
      }
    }
    return tiles;
  }

 private:
  void differentiate(const HeadGradient& head, Index query, Span keys) {
    const float* dout = head.dout[query];
    const float expected = dot(dout, head.out[query], value_dim_);
    for (Index n = 0; n < keys.size(); n += kLanes) {
      store(weights_ + n, exp(load(weights_ + n) - head.stats[query][0]) * head.stats[query][1]);
      store(kept_ + n, kept_in_row(head, query, keys.first + n));
    }
    for (Index n = 0; n < keys.size(); ++n) {
      if (weights_[n] == 0.f) continue;
      const Index key = keys.first + n;
      const float dscore = weights_[n] * (kept_[n] * dot(dout, head.v[key], value_dim_) - expected);
      add_scaled(head.dv[key], weights_[n] * kept_[n], dout, value_dim_);
      if (head.dbias) head.dbias[query][key] += dscore;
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
  alignas(64) float weights_[kTile], kept_[kTile];
};

}  // namespace
}  // namespace regard
