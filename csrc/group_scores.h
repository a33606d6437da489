// The finished scores of a group of queries against a tile of keys, as [query][key].
//
// Every score is summed in FlashForward's order from the same scaled query: a huge score that came
// out one bit larger in backward would overflow exp().
#pragma once

#include "groups.h"
#include "terms.h"

namespace regard {
namespace {

class GroupScores {
 public:
  GroupScores(const Problem& p, Scratch& scratch)
      : scores(scratch.take(kGroup * kTile)),
        cap_derivatives(p.cap ? scratch.take(kGroup * kTile) : nullptr),
        k_(scratch.take(whole_vectors(p.dim) * kTile)),
        offsets_(scratch.take(kGroup * kTile)) {}

  float *const scores, *const cap_derivatives;
  Tokens query_tokens, key_tokens;  // Read only if the head has terms.

  void turn_to(Span tile) {
    tile_ = tile;
    placed_ = -1;
    packed_ = false;
  }

  // This and `compute`, which follows it, take `keys` from Group::trim, the first in lane 0.
  void place(const Head& head, const Group& group, Span keys) {
    const Terms terms(head);
    if (!terms.any) return;
    if (placed_ != keys.first) {
      terms.place_keys(key_tokens, tile_.last - keys.first, Counting{keys.first});
    }
    placed_ = keys.first;
    key_tokens.count = keys.size();
    terms.place_queries(query_tokens, group.count, group.query);
  }

  // Returns false if the dense mask leaves none.
  bool compute(const Head& head, const Group& group, Span keys, const float* q,
               Lookahead* ahead = nullptr) {
    const Problem& p = head.problem;
    const Index rows = group.count, width = whole_vectors(keys.size());
    const Index skipped = keys.first - tile_.first;
    const bool dense = head.mask || head.bias;
    if (dense && !gather_offsets(head, group, keys)) return false;
    if (!packed_) rows_to_lanes(head.k[tile_.first], head.k.stride, tile_.size(), p.dim, k_);
    packed_ = true;
    multiply({q, p.dim, 1}, {k_ + skipped, kTile}, {scores, kTile}, rows, p.dim, width, false,
             nullptr, ahead);
    if (p.cap) cap_scores(p.cap, rows, width, scores, cap_derivatives);
    const Terms terms(head);
    if (terms.any) terms.add<Along::kKeys>(query_tokens, key_tokens, scores);
    for (Index n = 0; dense && n < rows; ++n) {
      for (Index at = n * kTile; at < n * kTile + width; at += kLanes) {
        store(scores + at, offset_score(load(scores + at), load(offsets_ + at)));
      }
    }
    if (group.all >> skipped != bits_of({0, width}, {0, kTile})) {
      for (Index n = 0; n < rows; ++n) {
        keep_only(group.visible[n] >> skipped, scores + n * kTile, width);
      }
    }
    return true;
  }

 private:
  bool gather_offsets(const Head& head, const Group& group, Span keys) {
    bool any = false;
    for (Index n = 0; n < group.count; ++n) {
      any |= head.offsets(group.query[n], keys, offsets_ + n * kTile, kTile);
    }
    return any;
  }

  float *const k_, *const offsets_;
  Span tile_;
  Index placed_;  // The key with which key_tokens begins.
  bool packed_;
};

}  // namespace
}  // namespace regard
