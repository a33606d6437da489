// Asks the cache for the rows that the next tile will read, while this one is computed.
//
// Under a window each row is used only briefly, so waiting for memory would be a real share of the
// time. Rows are asked for a few at a time, because a burst of requests stalls as loads would.
#pragma once

#include "head.h"

namespace regard {
namespace {

class Lookahead {
 public:
  void restart() { count_ = 0; }

  // At most kMost times after a restart. The tensor added last is fetched first.
  template <class T>
  void add(Rows<T> tensor, Span rows, Index columns) {
    if (!rows.empty()) add(tensor[rows.first], tensor.stride, rows.size(), columns);
  }

  void add(const float* first, Index stride, Index rows, Index columns) {
    if (rows > 0) wanted_[count_++] = {first, stride, rows, columns};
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

 private:
  static constexpr Index kMost = 5, kLine = 16;  // A cache line, in floats.

  struct Wanted {
    const float* row;
    Index stride, rows, columns;
  };

  Wanted wanted_[kMost];
  Index count_ = 0;
};

}  // namespace
}  // namespace regard
