// The scores of core/forms.py between one node and a tile of its neighbours, and their gradients.
//
// Each score is symmetric in q and k, so the node may be a query or a key.
#pragma once

#include "edge_tile.h"
#include "head.h"

namespace regard::edges {
namespace {

// A score is the sum over the channels of vector * value(own, other).
struct DotProduct {
  static constexpr bool kHasVector = false;
  float scale;
  REGARD_INLINE Vec value(Vec own, Vec other) const { return own * scale * other; }
  REGARD_INLINE Vec by_own(Vec, Vec other) const { return scale * other; }
};

struct Additive {
  static constexpr bool kHasVector = true;
  float unused;
  REGARD_INLINE Vec value(Vec own, Vec other) const { return tanh(own + other); }
  REGARD_INLINE Vec by_own(Vec own, Vec other) const {
    const Vec hidden = value(own, other);
    return 1.f - hidden * hidden;
  }
};

struct Leaky {
  static constexpr bool kHasVector = true;
  float slope;
  REGARD_INLINE Vec value(Vec own, Vec other) const { return by_own(own, other) * (own + other); }
  REGARD_INLINE Vec by_own(Vec own, Vec other) const {
    return own + other > 0.f ? splat(1.f) : splat(slope);
  }
};

// One head of one node, and a tile of its neighbours.
template <class Form>
class Pairs {
 public:
  REGARD_INLINE Pairs(const Job& job, Tile& tile, Index head, const float* own, Table others)
      : form_{float(job.factor)}, dim_(job.dim), tile_(tile), own_(own), others_(others),
        vector_(Form::kHasVector ? job.vector.at(0, head) : nullptr),
        narrow_(dim_ == 1 ? tile.gather(others) : Vec{}) {}

  REGARD_INLINE Vec scores() const {
    if (dim_ == 1) return term<true>(value(), splat(*own_), first_of_vector())(narrow_);
    return tile_.reduce(others_, dim_, terms<true>(value()));
  }

  // Adds the gradient of the node's own row, given those of the scores.
  REGARD_INLINE void add_own(Vec dscores, Sums& sums, Index row) const {
    add<true>([form = form_](Vec own, Vec other) { return form.by_own(own, other); }, dscores, sums,
              row);
  }

  REGARD_INLINE void add_vector(Vec dscores, Sums& sums, Index row) const {
    add<false>(value(), dscores, sums, row);
  }

 private:
  REGARD_INLINE auto value() const {
    return [form = form_](Vec own, Vec other) { return form.value(own, other); };
  }

  REGARD_INLINE Vec first_of_vector() const { return Form::kHasVector ? splat(*vector_) : Vec{}; }

  template <bool Scaled, class Join>
  static REGARD_INLINE auto term(Join join, Vec own, Vec vector) {
    return [=](Vec other) REGARD_INLINED {
      return Scaled && Form::kHasVector ? vector * join(own, other) : join(own, other);
    };
  }

  template <bool Scaled, class Join>
  REGARD_INLINE auto terms(Join join) const {
    return [this, join](Index c) REGARD_INLINED {
      const Vec vector = Form::kHasVector ? load_some(vector_ + c, dim_ - c) : Vec{};
      return term<Scaled>(join, load_some(own_ + c, dim_ - c), vector);
    };
  }

  template <bool Scaled, class Join>
  REGARD_INLINE void add(Join join, Vec dscores, Sums& sums, Index row) const {
    if (dim_ != 1) return tile_.weigh(others_, dim_, dscores, terms<Scaled>(join), sums, row);
    const Vec each = dscores * term<Scaled>(join, splat(*own_), first_of_vector())(narrow_);
    sums.add(row, 0, splat(sum_lanes(tile_.only_real(each))));
  }

  const Form form_;
  const Index dim_;
  Tile& tile_;
  const float* const own_;
  const Table others_;
  const float* const vector_;
  const Vec narrow_;  // If a row is one number, the lanes are the neighbours from the start.
};

// What dropout multiplies each weight by, as in Head::kept.
REGARD_INLINE Vec kept(const Job& job, Index batch, Index head, IntVec queries, IntVec keys) {
  const uint32_t index = batch * job.heads + head;
  const uint32_t of_head = scramble(scramble(uint32_t(job.seed)) + index);
  const BitVec hash = scramble(scramble(of_head ^ (BitVec)queries) ^ ((BitVec)keys * 0x9e3779b1u));
  return hash < uint32_t(job.drop_below) ? Vec{} : splat(job.keep_scale);
}

REGARD_INLINE bool drops(const Job& job) { return job.drop_below || job.keep_scale != 1; }

REGARD_INLINE bool is_real(const Job& job, Index batch, Index key) {
  return !job.key_mask || *job.key_mask.at(batch, 0, key);
}

REGARD_INLINE IntVec every_lane(Index node) { return IntVec{} + int32_t(node); }

}  // namespace
}  // namespace regard::edges
