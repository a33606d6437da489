// Finds the tiles that slopes or a difference have pushed too far down to count.
//
// A tile is dropped when each of its weights is below 2^-48 of the largest in its row. Even 2^24
// such weights add up to less than the rounding of the row's sum.
#pragma once

#include "tokens.h"

namespace regard {
namespace {

class Fading {
 public:
  explicit Fading(const Problem& p)
      : applies((p.slopes.data || p.of_key.data) && !p.logistic && p.keys > kTile),
        bounded_(!p.bias.data && !p.by_query.data && !p.by_key.data) {}

  const bool applies;

  // The score below which a weight is negligible.
  template <class T>
  static T floor(T peak) { return peak - 33.3f; }

  static float norm(const float* x, Index dim) { return __builtin_sqrtf(dot(x, x, dim)); }

  void turn_to(const Head& head) {
    const Rows<const float> slopes(head.problem.slopes, head.batch, head.head);
    slope_ = slopes ? *slopes.data : 0.f;
    if (batch_ == head.batch && kv_head_ == head.kv_head) return;
    batch_ = head.batch;
    kv_head_ = head.kv_head;
    float most = 0;
    for (Index key = head.real.first; key < head.real.last; ++key) {
      const float square = dot(head.k[key], head.k[key], head.problem.dim);
      most = square == square ? greater(square, most) : kInfinity;
    }
    key_norm_ = __builtin_sqrtf(most);
  }

  // Whether the tile is negligible whatever its dot products are, as q . k <= |q| |k|. The
  // functions give the n-th scaled query's norm, and its row's largest score so far.
  template <class Norm, class Peak>
  bool rules_out(const Tokens& queries, const Tokens& keys, Norm norm_of, Peak peak_of) const {
    if (!bounded_ || slope_ < 0) return false;
    const Index gap = greater(queries.lowest - keys.highest, keys.lowest - queries.highest);
    const float rise = queries.highest_level - keys.lowest_level;
    const float terms = raised(-slope_ * greater<Index>(gap, 0)) + raised(rise);
    for (Index n = 0; n < queries.count; ++n) {
      if (!(raised(norm_of(n) * key_norm_) + terms < floor(peak_of(n)))) return false;
    }
    return true;
  }

  // Whether a tile of finished scores is negligible. peak_of(row, lane) gives a vector or a number.
  template <class Peak>
  static bool vanishes(const float* scores, Index rows, Index lanes, Peak peak_of) {
    for (Index lane = 0; lane < lanes; lane += kLanes) {
      Vec alive = {};
      for (Index r = 0; r < rows; ++r) {
        alive = load(scores + r * kTile + lane) < floor(peak_of(r, lane)) ? alive : splat(1.f);
      }
      if (sum_lanes(alive) != 0.f) return false;
    }
    return true;
  }

 private:
  // Leaves room for the rounding of the scores.
  static float raised(float bound) { return bound + 1e-3f * __builtin_fabsf(bound); }

  const bool bounded_;
  Index batch_ = -1, kv_head_ = -1;  // Whose keys key_norm_ is the longest of.
  float slope_, key_norm_;
};

}  // namespace
}  // namespace regard
