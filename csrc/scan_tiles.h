// Products of squares. The result is built in registers, a few rows of a few squares at a time.
#pragma once

#include "scan_squares.h"

namespace regard::scan {
namespace {

#define REGARD_TILE(tile) [&](auto tile) __attribute__((always_inline))

// A square or its transpose, from some corner on, as the factor whose numbers are broadcast.
template <int Down, int Across>
struct Factors {
  const float* data;

  REGARD_INLINE float operator()(Index i, Index j) const { return data[i * Down + j * Across]; }
  REGARD_INLINE Factors from(Index i, Index j) const { return {data + i * Down + j * Across}; }
};

REGARD_INLINE Factors<kLanes, 1> plain(const Square& x) { return {x.at(0, 0)}; }
REGARD_INLINE Factors<1, kLanes> transposed(const Square& x) { return {x.at(0, 0)}; }

// One row of `Width` squares that lie side by side.
template <int Width>
struct Strip {
  Vec part[Width];

  REGARD_INLINE void load(const Vec* from) { REGARD_UP_TO(n, Width) part[n] = from[n * kLanes]; }
  REGARD_INLINE void store(Vec* to) const { REGARD_UP_TO(n, Width) to[n * kLanes] = part[n]; }
  REGARD_INLINE void zero() { REGARD_UP_TO(n, Width) part[n] = Vec{}; }
  REGARD_INLINE void scale(float factor) { REGARD_UP_TO(n, Width) part[n] *= factor; }
  REGARD_INLINE void add(float factor, const Strip& other) {
    REGARD_UP_TO(n, Width) part[n] += factor * other.part[n];
  }
};

// Rows `first` to `first + kRows` of squares `n` to `n + Width`, in a row of squares. Every pointer
// is to the start of such a row. Loads limit a product, and a tile that is wide needs fewer.
template <int Width>
struct Tile {
  static constexpr int kRows = Width == 1 ? kLanes : Width < 4 && kLanes > 8 ? 8 : 4;
  using Row = Strip<Width>;

  Index n, first;
  Row rows[kRows];

  REGARD_INLINE Tile(Index n, Index first) : n(n), first(first) {}

  REGARD_INLINE void zero() { REGARD_UP_TO(r, kRows) rows[r].zero(); }
  REGARD_INLINE void load(const Square* from) {
    const Vec* top = row_of(from, first);
    REGARD_UP_TO(r, kRows) rows[r].load(top + r);
  }
  REGARD_INLINE void store(Square* to) const {
    Vec* top = row_of(to, first);
    REGARD_UP_TO(r, kRows) rows[r].store(top + r);
  }
  REGARD_INLINE void scale(const Vec& factors) {
    const float* mine = pinned(reinterpret_cast<const float*>(&factors) + first);
    REGARD_UP_TO(r, kRows) rows[r].scale(mine[r]);
  }

  // += a b, over the rows of b from `begin` to `end`.
  template <class A>
  REGARD_INLINE void add(A a, const Square* b, Index begin = 0, Index end = kLanes) {
    const A mine{pinned(a.from(first, 0).data)};
    const Vec* top = row_of(b, 0);
#pragma GCC unroll 1
    for (Index t = begin; t < end; ++t) {
      Row row;
      row.load(top + t);
      REGARD_UP_TO(r, kRows) rows[r].add(mine(r, t), row);
    }
  }

  // += a b, for an `a` of which only one triangle is read, with the diagonal.
  template <bool Lower, class A>
  REGARD_INLINE void add_triangle(A a, const Square* b) {
    add(a, b, Lower ? 0 : first + kRows, Lower ? first : kLanes);
    const A corner{pinned(a.from(first, first).data)};
    const Vec* top = row_of(b, first);
    REGARD_UP_TO(t, kRows) {
      Row row;
      row.load(top + t);
      REGARD_UP_TO(r, kRows) if (Lower ? t <= r : t >= r) rows[r].add(corner(r, t), row);
    }
  }

  // Solves e = this + a u and u = diag(beta) e, for an `a` of which only one triangle is read,
  // without the diagonal. The rows that the triangle refers to must have been solved.
  template <bool Lower, class A>
  REGARD_INLINE void substitute(A a, const float* beta, Square* e, Square* u) {
    add(a, u, Lower ? 0 : first + kRows, Lower ? first : kLanes);
    const A corner{pinned(a.from(first, first).data)};
    Vec *const e_top = row_of(e, first), *const u_top = row_of(u, first);
    beta = pinned(beta + first);
    REGARD_UP_TO(step, kRows) {
      const int t = Lower ? step : kRows - 1 - step;
      rows[t].store(e_top + t);
      rows[t].scale(beta[t]);
      rows[t].store(u_top + t);
      REGARD_UP_TO(r, kRows) if (Lower ? t < r : t > r) rows[r].add(corner(r, t), rows[t]);
    }
  }

 private:
  // Hides where an address came from. The compiler then adds constants to it, where it would work
  // out every address of the tile ahead of the loops and run out of registers.
  template <class T>
  static REGARD_INLINE T* pinned(T* address) {
    asm("" : "+r"(address));
    return address;
  }

  REGARD_INLINE Vec* row_of(const Square* squares, Index i) const {
    return pinned(reinterpret_cast<Vec*>(const_cast<Square*>(squares + n)) + i);
  }
};

template <bool Upwards, int Width = kPanel, class Body>
REGARD_INLINE void for_tiles_at(Index n, Index width, const Body& body) {
  if constexpr (Width > 1) {
    if (width < Width) return for_tiles_at<Upwards, Width - 1>(n, width, body);
  }
  constexpr int kRows = Tile<Width>::kRows;
#pragma GCC unroll 1
  for (Index r = 0; r < kLanes; r += kRows) body(Tile<Width>(n, Upwards ? kLanes - kRows - r : r));
}

// Calls `body` with each tile of a row of `count` squares, from the top rows down unless `Upwards`.
template <bool Upwards = false, class Body>
REGARD_APART void for_tiles(Index count, const Body body) {
  for (Index n = 0, width; n < count; n += width) {
    const Index left = count - n;
    width = left == kPanel + 1 ? (left + 1) / 2 : lesser<Index>(left, kPanel);
    for_tiles_at<Upwards>(n, width, body);
  }
}

}  // namespace
}  // namespace regard::scan
