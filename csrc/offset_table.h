// A term that is looked up by the clipped offset from query to key: ByOffset in core/terms.py.
//
// Most vectors of a tile lie wholly beyond the radius, or read neighbouring entries of one token's
// table. Only the others go lane by lane.
#pragma once

#include "tokens.h"

namespace regard {
namespace {

template <int... N>
REGARD_INLINE Vec reversed(Vec x, std::integer_sequence<int, N...>) {
  return Vec{x[kLanes - 1 - N]...};
}

template <class T>
struct OffsetTable {
  Rows<T> entries;  // With a stride of 0, every token has the same.
  Index radius;
  bool per_key;

  explicit operator bool() const { return bool(entries); }

  template <Along along>
  void add(const Tokens& rows, const Tokens& lanes, float* scores) const {
    // A distance below is a lane's position less a row's.
    constexpr Index sign = along == Along::kKeys ? 1 : -1;
    const bool by_lane = entries.stride && per_key == (along == Along::kKeys);
    for (Index lane = 0; lane < lanes.count; lane += kLanes) {
      const Tokens::Extent extent = lanes.extent[lane / kLanes];
      const Index *index = lanes.index + lane, *position = lanes.position + lane;
      float before[kLanes], after[kLanes], each[kLanes];
      for (Index n = 0; by_lane && n < kLanes; ++n) {
        before[n] = centre(index[n])[-sign * radius];
        after[n] = centre(index[n])[sign * radius];
      }
      for (Index r = 0; r < rows.count; ++r) {
        const T* of_row = centre(by_lane ? 0 : rows.index[r]);
        const Index here = rows.position[r];
        const Index from = extent.lowest - here, to = extent.highest - here;
        Vec term;
        if (to <= -radius) {
          term = by_lane ? load(before) : splat(of_row[-sign * radius]);
        } else if (from >= radius) {
          term = by_lane ? load(after) : splat(of_row[sign * radius]);
        } else if (!by_lane && extent.consecutive && -radius <= from && to <= radius) {
          term = sign > 0 ? load(of_row + from) : reversed(load(of_row - to), EachLane{});
        } else {
          for (Index n = 0; n < kLanes; ++n) {
            each[n] = (by_lane ? centre(index[n]) : of_row)[sign * clipped(position[n] - here)];
          }
          term = load(each);
        }
        float* at = scores + r * kTile + lane;
        store(at, load(at) + term);
      }
    }
  }

  // For a table of gradients: adds those of a [query][key] tile of scores.
  void collect(const Tokens& queries, const Tokens& keys, const float* dscores) const {
    const bool by_lane = entries.stride && per_key, by_row = entries.stride && !per_key;
    // What lies beyond the radius, summed over the queries unless each has its own table.
    Vec before[kTile / kLanes] = {}, after[kTile / kLanes] = {};
    for (Index r = 0; r < queries.count; ++r) {
      T* of_row = centre(by_lane ? 0 : queries.index[r]);
      const Index here = queries.position[r];
      for (Index lane = 0; lane < keys.count; lane += kLanes) {
        const Tokens::Extent extent = keys.extent[lane / kLanes];
        const Index from = extent.lowest - here, to = extent.highest - here;
        const float* at = dscores + r * kTile + lane;
        if (to <= -radius) {
          before[lane / kLanes] += load(at);
        } else if (from >= radius) {
          after[lane / kLanes] += load(at);
        } else if (!by_lane && extent.consecutive && -radius <= from && to <= radius) {
          add_to(of_row + from, load(at), kLanes);
        } else {
          for (Index n = 0; n < kLanes; ++n) {
            T* of_token = by_lane ? centre(keys.index[lane + n]) : of_row;
            of_token[clipped(keys.position[lane + n] - here)] += at[n];
          }
        }
      }
      if (by_row || (!by_lane && r == queries.count - 1)) {
        of_row[-radius] += drain(before);
        of_row[radius] += drain(after);
      }
    }
    for (Index n = 0; by_lane && n < keys.count; ++n) {
      centre(keys.index[n])[-radius] += before[n / kLanes][n % kLanes];
      centre(keys.index[n])[radius] += after[n / kLanes][n % kLanes];
    }
  }

 private:
  T* centre(Index token) const { return entries[token] + radius; }
  Index clipped(Index distance) const { return clamp(distance, -radius, radius); }

  static REGARD_INLINE float drain(Vec (&sums)[kTile / kLanes]) {
    Vec total = {};
    for (Vec& sum : sums) {
      total += sum;
      sum = Vec{};
    }
    return sum_lanes(total);
  }
};

}  // namespace
}  // namespace regard
