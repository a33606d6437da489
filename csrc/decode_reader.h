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

// A tile's keys or values as float32.
struct Rows {
  const float* data[kTileKeys];
  // For each, memory that will be read soon after it. A long cache is bound by memory, and the
  // processor's own prefetching stops every 4 KiB. A prefetch never faults, wherever it points.
  uintptr_t ahead[kTileKeys];

  void set(Index n, const float* row, uintptr_t next) { data[n] = row, ahead[n] = next; }

  void fetch_ahead(Index n, Index channel) const {
    __builtin_prefetch(reinterpret_cast<const void*>(ahead[n] + channel * sizeof(float)));
  }
};

// One KV head of one sequence.
class Reader {
 public:
  Reader(const Stored& stored, Index batch, Index head, Index keys, Index dim)
      : stored_(stored), batch_(batch), head_(head), keys_(keys), dim_(dim) {}

  // Points `rows` at the tile's tokens. Those not kept as float32 are widened into `spare`, which
  // has room for a tile of rows in whole vectors.
  void read(const Tile& tile, Rows& rows, float* spare) const {
    Index coded = 0;
    while (coded < tile.count && tile.key[coded] < stored_.old) ++coded;
    if (coded && stored_.along_time) dequantize<true>(tile, coded, rows, spare);
    if (coded && !stored_.along_time) dequantize<false>(tile, coded, rows, spare);
    switch (stored_.number) {
      case Number::kFloat32:
        return each_exact<float>(tile, coded, [&](Index n, const float* row, uintptr_t ahead) {
          rows.set(n, row, ahead);
        });
      case Number::kBFloat16:
        return widen<from_bfloat16>(tile, coded, rows, spare);
      case Number::kFloat16:
        return widen<from_float16>(tile, coded, rows, spare);
    }
  }

 private:
  static constexpr uintptr_t kBytesAhead = 4096;  // Also the size of a page of memory.

  // Sets address translation and the processor's own prefetching going in the next two pages.
  static REGARD_INLINE void open_pages_after(const void* row) {
    const uintptr_t next = (reinterpret_cast<uintptr_t>(row) / kBytesAhead + 1) * kBytesAhead;
    for (uintptr_t page = next; page < next + 2 * kBytesAhead; page += kBytesAhead) {
      for (int line = 0; line < 3; ++line) {
        __builtin_prefetch(reinterpret_cast<const void*>(page + 64 * line), 0, 2);
      }
    }
  }

  // The view, moved to this head of this sequence.
  template <class T>
  View<const T> mine(View<const T> view) const {
    view.data += batch_ * view.batch + head_ * view.head;
    return view;
  }

  // Calls visit(n, row, ahead) for the tile's tokens from the nth on.
  template <class T, class Visit>
  REGARD_INLINE void each_exact(const Tile& tile, Index n, Visit visit) const {
    const View<const void> exact = stored_.exact;
    const T* head = static_cast<const T*>(exact.data) + head_ * exact.head;
    const auto visit_run = [&](const T* start, Index first, Index end, uintptr_t lead) {
      for (; n < end; ++n) {
        const T* row = start + (tile.key[n] - first) * exact.row;
        visit(n, row, reinterpret_cast<uintptr_t>(row) + lead);
      }
    };
    if (!stored_.table.data) {
      const T* sequence = head + batch_ * exact.batch;
      if (tile.count - n == kTileKeys) {
        open_pages_after(sequence + (tile.key[kTileKeys - 1] - stored_.old) * exact.row);
      }
      return visit_run(sequence, stored_.old, tile.count, kBytesAhead);
    }
    const int32_t* table = mine(stored_.table).data;
    while (n < tile.count) {
      const Index slots = stored_.slots, index = tile.key[n] / slots, last = (index + 1) * slots;
      const Index page = table[index], next = table[index + (last < keys_)];
      Index end = n;
      while (end < tile.count && tile.key[end] < last) ++end;
      visit_run(head + page * exact.batch, last - slots, end,
                last < keys_ ? (next - page) * exact.batch * sizeof(T) : kBytesAhead);
    }
  }

  template <Vec (*Convert)(HalfVec)>
  void widen(const Tile& tile, Index first, Rows& rows, float* spare) const {
    const Index dim = dim_;
    each_exact<uint16_t>(tile, first, [&](Index n, const uint16_t* row, uintptr_t ahead) {
      float* to = spare + n * whole_vectors(dim);
      rows.set(n, to, ahead);
      for (Index c = 0; c < dim; c += kLanes) store(to + c, Convert(load_halves(row + c, dim - c)));
    });
  }

  template <bool AlongTime, int Bits = 2>
  void dequantize(const Tile& tile, Index count, Rows& rows, float* spare) const {
    if constexpr (Bits < 8) {
      if (stored_.bits != Bits) return dequantize<AlongTime, 2 * Bits>(tile, count, rows, spare);
    }
    const View<const uint8_t> codes = mine(stored_.codes);
    const View<const float> step = mine(stored_.step), minimum = mine(stored_.minimum);
    const Index dim = dim_, width = whole_vectors(dim), whole = dim / kLanes * kLanes;
    const FirstLanes load_last(dim - whole);
    for (Index n = 0; n < count; ++n) {
      const size_t key = tile.key[n], group = AlongTime ? key / kCodeGroup : key;
      const uint8_t* from = codes.data + key * codes.row;
      float* to = spare + n * width;
      rows.set(n, to, reinterpret_cast<uintptr_t>(from) + kBytesAhead);
      const auto expand = [&](size_t c, Index lanes, auto read) {
        const auto of_group = [&](const View<const float>& view) {
          const float* row = view.data + group * view.row;
          return AlongTime ? read(row + c) : splat(row[c / kCodeGroup]);
        };
        const Vec code = from_codes<Bits>(from + c * Bits / 8, lanes);
        store(to + c, of_group(minimum) + of_group(step) * code);
      };
      for (Index c = 0; c < whole; c += kLanes) expand(c, kLanes, AllLanes{});
      if (whole < dim) expand(whole, dim - whole, load_last);
    }
  }

  const Stored& stored_;
  const Index batch_, head_, keys_, dim_;
};

}  // namespace
}  // namespace regard::decode
