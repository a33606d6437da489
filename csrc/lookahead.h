// Asks the cache for the rows that the next tile will read, while this one is computed.
//
// Under a window each row is used only briefly, so waiting for memory would be a real share of the
// time, as it would for a short head. Rows are asked for a few at a time, because a burst of
// requests stalls as loads would.
#pragma once

#include "head.h"

namespace regard {
namespace {

// Up to so many floats are read again from a near cache, where asking only costs time.
constexpr Index kCached = 1 << 19;

class Lookahead {
 public:
  void restart() { count_ = 0; }

  // At most kMost times after a restart. The tensor added last is fetched first.
  template <class T>
  void add(Rows<T> tensor, Span rows, Index columns) {
    if (!rows.empty()) add(tensor[rows.first], tensor.stride, rows.size(), columns);
  }

  void add(const float* first, Index stride, Index rows, Index columns) {
    const Index at_once = columns <= 32 ? 6 : columns <= 64 ? 3 : 2;
    if (rows > 0) wanted_[count_++] = {first, stride, rows, columns, at_once};
  }

  REGARD_INLINE void fetch(Index rows) {
    for (; rows && count_; --rows) {
      Wanted& next = wanted_[count_ - 1];
      for (Index c = 0; c < next.columns; c += kLine) __builtin_prefetch(next.row + c, 0, 2);
      if (--next.rows) {
        next.row += next.stride;
      } else {
        --count_;
      }
    }
  }

  bool waits() const { return count_; }

  // About as many cache lines as arrive during sixteen steps of the micro-kernel.
  REGARD_INLINE void fetch_some() { fetch(wanted_[count_ - 1].at_once); }

  // The same rows of the next head, if there is one. `group` query heads share each of x's.
  template <class T>
  void add_next(const Head& head, const View<T>& x, Index rows, Index columns, Index group = 1) {
    const Problem& p = head.problem;
    const Index batch = head.batch + (head.head + 1) / p.heads, next = (head.head + 1) % p.heads;
    if (batch == p.batch || next % group) return;
    add(Rows<T>(x, batch, next / group), Span{0, rows}, columns);
  }

 private:
  static constexpr Index kMost = 8, kLine = 16;  // A cache line, in floats.

  struct Wanted {
    const float* row;
    Index stride, rows, columns, at_once;
  };

  Wanted wanted_[kMost];
  Index count_ = 0;
};

}  // namespace
}  // namespace regard
