// Square matrices with one vector to a row, from which the scans build all their other matrices.
//
// A square fits in half the registers, and its strides are constants. Squares are padded with
// zeros, so only `Matrix` knows of edges.
#pragma once

#include "lookahead.h"
#include "matrix.h"

namespace regard::scan {
namespace {

// Unrolled, so that a local square can live in registers and a test such as j < i costs nothing.
#define REGARD_UP_TO(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < count; ++i)
#define REGARD_EACH(i) REGARD_UP_TO(i, kLanes)
#define REGARD_EACH_REVERSED(i) _Pragma("GCC unroll 16") for (int i = kLanes - 1; i >= 0; --i)
#define REGARD_IN_TURN(i) _Pragma("GCC unroll 1") for (Index i = 0; i < kLanes; ++i)

// For unrolled code, of which one copy is enough.
#define REGARD_APART inline __attribute__((noinline))

struct Square {
  Vec rows[kLanes];

  REGARD_INLINE Vec& operator[](Index i) { return rows[i]; }
  REGARD_INLINE const Vec& operator[](Index i) const { return rows[i]; }
  REGARD_INLINE const float* at(Index i, Index j) const {
    return reinterpret_cast<const float*>(rows) + i * kLanes + j;
  }
  REGARD_INLINE float operator()(Index i, Index j) const { return *at(i, j); }
};

REGARD_INLINE Index squares_in(Index n) { return divide_up(n, kLanes); }

REGARD_INLINE void zero(Square& x) { REGARD_EACH(i) x[i] = Vec{}; }
REGARD_INLINE void copy(Square& to, const Square& from) { REGARD_EACH(i) to[i] = from[i]; }

REGARD_APART void transpose_to(Square& to, const Square& from) {
  Square x;
  copy(x, from);
  transpose(x.rows);
  copy(to, x);
}

// Lane i of the result is the sum of row i.
REGARD_APART Vec sum_rows(const Square& from) {
  Square x;
  copy(x, from);
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      const int half = kLanes / 2 / round;
      if (i >= half) continue;
      x[i] = zip<0>(x[i], x[i + half], EachLane{}) + zip<1>(x[i], x[i + half], EachLane{});
    }
  }
  return x[0];
}

// Widths such as 33 end every row in a partial vector, so the masked instructions matter here.
REGARD_INLINE Vec load_first(const float* from, Index count) {
  if (count == kLanes) return load(from);
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1u << count) - 1, from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, (__m256i)(counting_from(-count) < 0));
#else
  return load(from, count);
#endif
}

REGARD_INLINE void store_first(float* to, Vec x, Index count) {
  if (count == kLanes) return store(to, x);
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (1u << count) - 1, x);
#elif defined(__AVX2__)
  _mm256_maskstore_ps(to, (__m256i)(counting_from(-count) < 0), x);
#else
  store(to, x, count);
#endif
}

// One head of a tensor, where it lies. Past its edges it reads as zeros and is not written. One
// that is absent has no rows.
template <class T>
struct Matrix {
  T* data;
  Index row, column, rows, columns;

  explicit operator bool() const { return data; }
  Matrix transposed() const { return {data, column, row, columns, rows}; }
  Matrix rows_from(Index first, Index most) const {
    if (first >= rows) return {};
    return {data + first * row, row, column, lesser(most, rows - first), columns};
  }
  Matrix columns_from(Index first, Index most) const {
    return transposed().rows_from(first, most).transposed();
  }

  // The vector that starts at (r, c).
  Vec read(Index r, Index c) const {
    if (r >= rows || c >= columns) return Vec{};
    const float* from = data + r * row + c * column;
    const Index count = lesser<Index>(kLanes, columns - c);
    if (column == 1) return load_first(from, count);
    if (column == 0) return counting_from(-count) < 0 ? splat(*from) : Vec{};
    float lanes[kLanes] = {};
    for (Index n = 0; n < count; ++n) lanes[n] = from[n * column];
    return load(lanes);
  }

  void write(Index r, Index c, Vec x) const {
    if (r >= rows || c >= columns) return;
    float* to = data + r * row + c * column;
    const Index count = lesser<Index>(kLanes, columns - c);
    if (column == 1) return store_first(to, x, count);
    for (Index n = 0; n < count; ++n) to[n * column] = x[n];
  }

  // The square that starts at (r, c).
  REGARD_APART void read(Index r, Index c, Square& to) const {
    const Matrix self = *this;  // A copy, which no store can be thought to change.
    if (r >= rows) return zero(to);
    if (!holds_rows(r)) {
      REGARD_IN_TURN(i) to[i] = self.read(r + i, c);
      return;
    }
    const Index count = lesser<Index>(kLanes, columns - c);
    REGARD_EACH(i) to[i] = load_first(self.data + (r + i) * self.row + c, count);
  }

  REGARD_APART void write(Index r, Index c, const Square& from) const {
    const Matrix self = *this;
    if (!holds_rows(r)) {
      REGARD_IN_TURN(i) self.write(r + i, c, from[i]);
      return;
    }
    const Index count = lesser<Index>(kLanes, columns - c);
    REGARD_EACH(i) store_first(self.data + (r + i) * self.row + c, from[i], count);
  }

  // The row of squares that starts at row r.
  void read(Index r, Square* to, Index count) const {
    for (Index n = 0; n < count; ++n) read(r, n * kLanes, to[n]);
  }

  void write(Index r, const Square* from) const {
    for (Index n = 0; n < squares_in(columns); ++n) write(r, n * kLanes, from[n]);
  }

  // Has the cache fetch a square's worth of rows.
  REGARD_APART void expect(Index first, Lookahead& ahead) const {
    if (column != 1) return;
    const Rows<T> all({data, 0, 0, row, column}, 0, 0);
    ahead.add(all, {first, lesser(first + kLanes, rows)}, columns);
  }

  bool holds_rows(Index r) const { return column == 1 && r + kLanes <= rows; }
};

}  // namespace
}  // namespace regard::scan
