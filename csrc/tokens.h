// The tokens along one side of a tile, with what the terms read of each.
#pragma once

#include "head.h"
#include "matrix.h"

namespace regard {
namespace {

REGARD_INLINE Index clamp(Index x, Index low, Index high) { return greater(low, lesser(x, high)); }

// first, first + 1, ... as an array.
struct Counting {
  Index first;
  Index operator[](Index n) const { return first + n; }
};

// Doubles as sums of two floats, for numbers that may be large where their differences are small.
struct TwoFloats {
  alignas(64) float high[kTile], low[kTile];

  void set(Index n, double x) {
    high[n] = x;
    low[n] = x - high[n];
  }

  // A vector of these, less one of the others. Swapping the two changes only the sign.
  Vec minus(Index lane, const TwoFloats& others, Index n) const {
    return (load(high + lane) - others.high[n]) + (load(low + lane) - others.low[n]);
  }
};

struct Tokens {
  // The positions in one vector of lanes.
  struct Extent {
    Index lowest, highest;
    bool consecutive;
  };

  Index count;
  // The last token is repeated to the end of its vector.
  Index index[kTile], position[kTile];
  Extent extent[kTile / kLanes];
  TwoFloats place, level;  // The position again, and the token's side of a difference.
  Index lowest = 0, highest = 0;  // Of all the positions.
  double lowest_level = 0, highest_level = 0;

  template <class Indices>
  void read(Index size, Indices indices, Rows<const int64_t> positions, Rows<const double> levels) {
    count = size;
    const Index width = whole_vectors(count);
    for (Index n = 0; n < width; ++n) index[n] = indices[lesser(n, count - 1)];
    if (levels) {
      lowest_level = highest_level = *levels[index[0]];
      for (Index n = 0; n < width; ++n) {
        const double x = *levels[index[n]];
        level.set(n, x);
        lowest_level = lesser(lowest_level, x);
        highest_level = greater(highest_level, x);
      }
    }
    if (!positions) return;
    lowest = highest = *positions[index[0]];
    for (Index n = 0; n < width; ++n) position[n] = *positions[index[n]];
    for (Index n = 0; n < width; ++n) place.set(n, position[n]);
    for (Index lane = 0; lane < width; lane += kLanes) {
      const Index* at = position + lane;
      Index low = at[0], high = at[0], gaps = 0;
      for (Index n = 0; n < kLanes; ++n) {
        low = lesser(low, at[n]);
        high = greater(high, at[n]);
        gaps |= at[n] - at[0] - n;
      }
      extent[lane / kLanes] = {low, high, !gaps};
      lowest = lesser(lowest, low);
      highest = greater(highest, high);
    }
  }
};

// Which tokens lie along a tile's lanes. The others are its rows.
enum class Along { kQueries, kKeys };

}  // namespace
}  // namespace regard
