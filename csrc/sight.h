// Which of a tile's keys a query may see, as one bit for each: Lowered in core/sight.py.
#pragma once

#include "head.h"
#include "matrix.h"

namespace regard {
namespace {

using KeyBits = uint64_t;
static_assert(kTile == 8 * sizeof(KeyBits));

// Whether a query's keys may be other than one range.
inline bool has_gaps(const Problem& p) { return p.span_count || p.stride > 1; }

// The keys of a tile that lie in a span.
REGARD_INLINE KeyBits bits_of(Span span, Span tile) {
  const Span both = span.within(tile);
  return both.empty() ? 0 : ~KeyBits{0} >> (kTile - both.size()) << (both.first - tile.first);
}

REGARD_INLINE Span span_of(const Head& head, Index query, Index n) {
  return {head.spans[query][2 * n], head.spans[query][2 * n + 1]};
}

// Sets the scores of the other keys to -infinity.
REGARD_INLINE void keep_only(KeyBits visible, float* scores, Index width) {
  const BitVec bit = (BitVec{} + 1u) << (BitVec)counting_from(0);
  for (Index lane = 0; lane < width; lane += kLanes) {
    const BitVec seen = bit & uint32_t(visible >> lane);
    store(scores + lane, seen != 0u ? load(scores + lane) : splat(-kInfinity));
  }
}

// Everything but the dense mask and bias.
class TileSight {
 public:
  TileSight(const Head& head, Span keys)
      : real(bits_of(keys, keys)), head_(head), keys_(keys), stride_(head.problem.stride) {
    if (head.any_padding(keys)) {
      for (Index n = 0; n < keys.size(); ++n) real ^= KeyBits{head.padding(keys.first + n)} << n;
    }
    if (stride_ > 1) read_positions();
  }

  KeyBits real;  // The keys that are not padding.

  // Only the query's spans that are numbered within `slots` can meet the tile.
  KeyBits operator()(Index query, Span slots) const {
    KeyBits bits = real & bits_of(head_.reach(query), keys_);
    if (bits && head_.spans) {
      KeyBits chosen = 0;
      for (Index n = slots.first; n < slots.last; ++n) {
        chosen |= bits_of(span_of(head_, query, n), keys_);
      }
      bits &= chosen;
    }
    return bits && stride_ > 1 ? bits & in_step_with(query) : bits;
  }

 private:
  // How far a position is past the tile's first, modulo the stride.
  Index phase(Index position) const {
    const Index rest = (position - origin_) % stride_;
    return rest < 0 ? rest + stride_ : rest;
  }

  void read_positions() {
    const Rows<const int64_t> at(head_.problem.key_positions, head_.batch, 0);
    origin_ = *at[keys_.first];
    Index gaps = 0;
    for (Index n = 0; n < keys_.size(); ++n) gaps |= *at[keys_.first + n] - origin_ - n;
    for (Index n = 0; !gaps && n < kTile; n += stride_) comb_ |= KeyBits{1} << n;
    for (Index n = 0; gaps && n < keys_.size(); ++n) phases_[n] = phase(*at[keys_.first + n]);
  }

  KeyBits in_step_with(Index query) const {
    const Rows<const int64_t> at(head_.problem.query_positions, head_.batch, 0);
    const Index own = phase(*at[query]);
    if (comb_) return own < kTile ? comb_ << own : 0;
    KeyBits bits = 0;
    for (Index n = 0; n < keys_.size(); ++n) bits |= KeyBits{phases_[n] == own} << n;
    return bits;
  }

  const Head& head_;
  const Span keys_;
  const Index stride_;
  Index origin_ = 0;
  KeyBits comb_ = 0;     // Every stride-th key, if their positions are consecutive.
  Index phases_[kTile];  // If they are not.
};

}  // namespace
}  // namespace regard
