// Finds keys or values where a cache keeps them, a tile at a time.
#pragma once

#include "decode_lanes.h"
#include "decode_step.h"

namespace regard::decode {
namespace {

constexpr int kTileKeys = 32;
constexpr int kCodeGroup = 32;  // GROUP in core/packed.py.

// Some keys that a query may see, in order. They need not be neighbours.
struct Tile {
  Index count;
  Index key[kTileKeys];
};

// One KV head of one sequence.
class Reader {
 public:
  Reader(const Stored& stored, Index batch, Index head, Index dim)
      : stored_(stored), batch_(batch), head_(head), dim_(dim) {}

  // Points `rows` at the tile's tokens as float32. Those kept otherwise are widened into `spare`,
  // which has room for a tile of rows in whole vectors.
  void read(const Tile& tile, const float** rows, float* spare) const {
    Index coded = 0;
    while (coded < tile.count && tile.key[coded] < stored_.old) ++coded;
    if (coded && stored_.bits == 2) dequantize<2>(tile, coded, rows, spare);
    if (coded && stored_.bits == 4) dequantize<4>(tile, coded, rows, spare);
    if (coded && stored_.bits == 8) dequantize<8>(tile, coded, rows, spare);
    switch (stored_.number) {
      case Number::kFloat32:
        return each_exact<float>(tile, coded, [&](Index n, const float* row) { rows[n] = row; });
      case Number::kBFloat16:
        return widen<from_bfloat16>(tile, coded, rows, spare);
      case Number::kFloat16:
        return widen<from_float16>(tile, coded, rows, spare);
    }
  }

 private:
  template <class T>
  const T* start_of(const View<const T>& view) const {
    return view.data + batch_ * view.batch + head_ * view.head;
  }

  // Calls visit(n, row) for the tile's tokens from the nth on.
  template <class T, class Visit>
  REGARD_INLINE void each_exact(const Tile& tile, Index n, Visit visit) const {
    const View<const void> exact = stored_.exact;
    const T* head = static_cast<const T*>(exact.data) + head_ * exact.head;
    const Index count = tile.count, old = stored_.old, slots = stored_.slots;
    if (!stored_.table.data) {
      const T* sequence = head + batch_ * exact.batch;
      for (; n < count; ++n) visit(n, sequence + (tile.key[n] - old) * exact.row);
    }
    while (n < count) {
      const Index index = tile.key[n] / slots, first = index * slots;
      const T* page = head + start_of(stored_.table)[index] * exact.batch;
      for (; n < count && tile.key[n] < first + slots; ++n) {
        visit(n, page + (tile.key[n] - first) * exact.row);
      }
    }
  }

  template <Vec (*Convert)(HalfVec)>
  void widen(const Tile& tile, Index first, const float** rows, float* spare) const {
    const Index dim = dim_;
    each_exact<uint16_t>(tile, first, [&](Index n, const uint16_t* row) {
      float* to = spare + n * whole_vectors(dim);
      rows[n] = to;
      for (Index c = 0; c < dim; c += kLanes) store(to + c, Convert(load_halves(row + c, dim - c)));
    });
  }

  template <int Bits>
  void dequantize(const Tile& tile, Index count, const float** rows, float* spare) const {
    const Index dim = dim_;
    const bool along_time = stored_.along_time;
    for (Index n = 0; n < count; ++n) {
      const Index key = tile.key[n], group = along_time ? key / kCodeGroup : key;
      const uint8_t* codes = start_of(stored_.codes) + key * stored_.codes.row;
      const float* step = start_of(stored_.step) + group * stored_.step.row;
      const float* minimum = start_of(stored_.minimum) + group * stored_.minimum.row;
      float* to = spare + n * whole_vectors(dim);
      rows[n] = to;
      for (Index c = 0; c < dim; c += kLanes, codes += kLanes * Bits / 8) {
        const auto for_lanes = [&](const float* x) {
          if (!along_time) return splat(x[size_t(c) / kCodeGroup]);
          return c + kLanes <= dim ? load(x + c) : FirstLanes(dim - c)(x + c);
        };
        store(to + c, for_lanes(minimum) + for_lanes(step) * from_codes<Bits>(codes, dim - c));
      }
    }
  }

  const Stored& stored_;
  const Index batch_, head_, dim_;
};

}  // namespace
}  // namespace regard::decode
