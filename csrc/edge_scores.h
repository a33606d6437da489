// The scores of core/forms.py, and what the three passes over the edges share.
#pragma once

#include "edge_tile.h"
#include "head.h"

namespace regard::edges {
namespace {

// A score is the sum over the channels of gain * value(own, other), where the gain is the job's
// vector or its scale. Each is symmetric to the last bit, so `own` may be the query or the key.
struct DotProduct {
  static constexpr bool kHasVector = false;
  static REGARD_INLINE Vec value(Vec own, Vec other, float) { return own * other; }
  static REGARD_INLINE Vec by_own(Vec, Vec other, float) { return other; }
};

struct Additive {
  static constexpr bool kHasVector = true;
  static REGARD_INLINE Vec value(Vec own, Vec other, float) { return tanh(own + other); }
  static REGARD_INLINE Vec by_own(Vec own, Vec other, float) {
    const Vec hidden = tanh(own + other);
    return 1.f - hidden * hidden;
  }
};

struct Leaky {
  static constexpr bool kHasVector = true;
  static REGARD_INLINE Vec value(Vec own, Vec other, float slope) {
    return own + other > 0.f ? own + other : slope * (own + other);
  }
  static REGARD_INLINE Vec by_own(Vec own, Vec other, float slope) {
    return own + other > 0.f ? splat(1.f) : splat(slope);
  }
};

template <class Form>
class Pass {
 protected:
  Pass(const Job& job, Scratch& scratch, const List& list, Index nodes)
      : job_(job), heads_(scratch, job.heads, 1), keys_(scratch, job.heads, job.dim),
        values_(scratch, job.heads, job.value_dim), tile_(list, nodes),
        score_memory_(keys_.take_runs(scratch, kEdges)) {}

  // A number for each head of each edge of a tile, as Neighbours::weigh reads them.
  Vec* take_weights(Scratch& scratch) const { return scratch.take<Vec>(heads_.size * kEdges); }

  // Between the node's own row of q or k, and its neighbours' rows of the other.
  REGARD_INLINE ByHead scores(const float* own, const Neighbours& others) const {
    return others.reduce(keys_, terms<Form::value, true>(own), score_memory_);
  }

  // Each adds a gradient, given those of the scores.
  REGARD_INLINE void add_own(const float* own, const Neighbours& others, const Vec* dscores,
                             Sums& sums) const {
    others.weigh(keys_, terms<Form::by_own, true>(own), dscores, sums);
  }
  REGARD_INLINE void add_vector(const float* own, const Neighbours& others, const Vec* dscores,
                                Sums& sums) const {
    others.weigh(keys_, terms<Form::value, false>(own), dscores, sums);
  }

  REGARD_INLINE bool is_real(Index batch, Index key) const {
    return !job_.key_mask.data || *job_.key_mask.at(batch, key);
  }

  // What dropout leaves of a number for each of these heads. The hash is that of Head::kept.
  REGARD_INLINE Vec dropped(Vec x, Index batch, const Piece& heads, Index query, Index key) const {
    if (!drops_) return x;
    const BitVec index = (BitVec)counting_from(heads.offset) + uint32_t(batch * job_.heads);
    const BitVec of_head = scramble(scramble(uint32_t(job_.seed)) + index);
    const BitVec hash = scramble(scramble(of_head ^ uint32_t(query)) ^ uint32_t(key) * 0x9e3779b1u);
    return x * (hash < uint32_t(job_.drop_below) ? Vec{} : splat(job_.keep_scale));
  }

  const Job job_;
  const Layout heads_, keys_, values_;  // Of one number for each head; of q and k; of v.
  Tile tile_;

 private:
  template <auto join, bool WithGain>
  REGARD_INLINE auto terms(const float* row) const {
    return [this, row](const Piece& piece) REGARD_INLINED {
      const float factor = job_.factor;
      const Vec own = piece.of(row);
      const Vec gain = Form::kHasVector ? piece.of(job_.vector) : splat(factor);
      return [=](Vec other) REGARD_INLINED {
        return WithGain ? gain * join(own, other, factor) : join(own, other, factor);
      };
    };
  }

  const bool drops_ = job_.drop_below || job_.keep_scale != 1;
  Vec* const score_memory_;
};

}  // namespace
}  // namespace regard::edges
