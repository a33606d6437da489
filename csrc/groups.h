// Gathers the queries that see a tile of keys, wherever they stand.
//
// So a key that all may see, a query that sees all, or a block that scattered queries chose costs
// only its own rows of scores.
#pragma once

#include "sight.h"
#include "workers.h"

namespace regard {
namespace {

constexpr Index kGroup = 48;

// Queries in rising order, each of which sees some key of a tile.
struct Group {
  Index count;
  KeyBits any, all;  // The keys that some of them see, and that each does.
  Index query[kGroup];
  KeyBits visible[kGroup];

  bool adjacent() const { return query[count - 1] - query[0] == count - 1; }

  // The tile from the first vector of keys that is seen, up to the last key that is.
  Span trim(Span tile) const {
    return {tile.first + __builtin_ctzll(any) / kLanes * kLanes,
            tile.first + kTile - __builtin_clzll(any)};
  }

  // The group's rows of a dense matrix that starts at query `first`, copied only if they must be.
  const float* rows_of(const float* matrix, Index first, Index columns, float* spare) const {
    if (adjacent()) return matrix + (query[0] - first) * columns;
    for (Index n = 0; n < count; ++n) {
      copy_scaled(spare + n * columns, 1.f, matrix + (query[n] - first) * columns, columns);
    }
    return spare;
  }
};

class Gatherer {
 public:
  Gatherer(const Problem& p, Scratch& scratch, Index most_queries)
      : slots_(greater<Index>(p.span_count, 1)),
        bounds_(scratch.take<Bounds>(divide_up(most_queries, kBlock) * slots_)) {}

  // Returns the keys that any of the queries can reach.
  Span survey(const Head& head, Span queries) {
    queries_ = queries;
    Span any{0, 0};
    Bounds* bounds = bounds_;
    for (Index first = queries.first; first < queries.last; first += kBlock) {
      for (Index slot = 0; slot < slots_; ++slot, ++bounds) {
        Bounds block{{0, 0}, head.real};
        for (Index i = first; i < lesser(first + kBlock, queries.last); ++i) {
          Span keys = head.reach(i);
          if (head.spans) keys = keys.within(span_of(head, i, slot));
          block = {block.any.hull(keys), block.common.within(keys)};
        }
        *bounds = block;
        any = any.hull(block.any);
      }
    }
    return any;
  }

  // No query before this span sees these keys or later ones, and none after it these or earlier
  // ones. So it only moves on as the keys do.
  Span in_play(Span keys) const {
    const Index count = divide_up(queries_.size(), kBlock) * slots_;
    const auto meets = [&](Index n, Span span) { return !bounds_[n].any.within(span).empty(); };
    Index first = 0, last = count;
    while (first < count && !meets(first, {keys.first, INT64_MAX})) ++first;
    while (last > first && !meets(last - 1, {0, keys.last})) --last;
    return queries_.within({queries_.first + first / slots_ * kBlock,
                            queries_.first + divide_up(last, slots_) * kBlock});
  }

  // Calls visit(group) until every surveyed query that sees one of the keys has been in a group.
  template <class Visit>
  void each_group(const Head& head, Span keys, Visit visit) const {
    const TileSight sight(head, keys);
    Group group;
    Index count = 0;
    const auto flush = [&] {
      KeyBits any = 0, all = ~KeyBits{0};
      for (Index n = 0; n < count; ++n) {
        any |= group.visible[n];
        all &= group.visible[n];
      }
      group.count = count;
      group.any = any;
      group.all = all;
      count = 0;
      visit(group);
    };
    const Bounds* bounds = bounds_;
    for (Index first = queries_.first; first < queries_.last; first += kBlock) {
      Span meeting{0, 0};
      bool all = false;
      for (Index slot = 0; slot < slots_; ++slot, ++bounds) {
        if (!bounds->any.within(keys).empty()) meeting = meeting.hull({slot, slot + 1});
        all |= bounds->common.covers(keys);
      }
      if (meeting.empty()) continue;
      all &= head.problem.stride <= 1;
      for (Index i = first, last = lesser(first + kBlock, queries_.last); i < last; ++i) {
        const KeyBits visible = all ? sight.real : sight(i, meeting);
        group.query[count] = i;
        group.visible[count] = visible;
        count += visible != 0;
        if (count == kGroup) flush();
      }
    }
    if (count) flush();
  }

 private:
  static constexpr Index kBlock = 64;

  // Of the n-th spans of a block of queries: the keys in any, and those in all. Taking each n apart
  // keeps a global column from joining a far window into one wide range.
  struct Bounds {
    Span any, common;
  };

  const Index slots_;
  Bounds* const bounds_;
  Span queries_;
};

}  // namespace
}  // namespace regard
