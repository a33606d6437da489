// The one matrix product behind every tile, and the transposes that feed it.
#pragma once

#include "lookahead.h"

namespace regard {
namespace {

// A tile is this many lanes wide: queries in forward, keys in backward.
constexpr Index kTile = 64;

// The operand whose numbers are broadcast one at a time, so it may have any strides.
struct Scalars {
  const float* data;
  Index row, step;
};

// Rows that are a whole number of vectors long.
struct Lanes {
  float* data;
  Index row;
};

// Hands each vector of a b to finish(row, lane, sum). On the way it serves `finish.ahead`.
template <int Rows, int Vectors, class Finish>
void multiply_block(const Scalars& a, const Lanes& b, Index depth, const Finish& given) {
  Vec sum[Rows][Vectors];
#pragma GCC unroll 6
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
    for (int n = 0; n < Vectors; ++n) sum[r][n] = Vec{};
  }
  const auto step = [&](Index t) __attribute__((always_inline)) {
    Vec lanes[Vectors];
#pragma GCC unroll 4
    for (int n = 0; n < Vectors; ++n) lanes[n] = load(b.data + t * b.row + n * kLanes);
#pragma GCC unroll 6
    for (int r = 0; r < Rows; ++r) {
      const Vec scalar = splat(a.data[r * a.row + t * a.step]);
#pragma GCC unroll 4
      for (int n = 0; n < Vectors; ++n) sum[r][n] += scalar * lanes[n];
    }
  };
  Index t = 0;
  for (; t + 16 <= depth && given.ahead && given.ahead->waits(); t += 16) {
    given.ahead->fetch_some();
#pragma GCC unroll 2
    for (Index n = t; n < t + 16; ++n) step(n);
  }
#pragma GCC unroll 4
  for (; t < depth; ++t) step(t);
  const Finish finish = given;  // A copy, which no store can change.
#pragma GCC unroll 6
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
    for (int n = 0; n < Vectors; ++n) finish(r, n * kLanes, sum[r][n]);
  }
}

template <int Rows = 6, int Vectors = kPanel, class... Arguments>
REGARD_INLINE void multiply_sized(Index rows, Index vectors, const Arguments&... arguments) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply_sized<Rows - 1, Vectors>(rows, vectors, arguments...);
  }
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return multiply_sized<Rows, Vectors - 1>(rows, vectors, arguments...);
  }
  multiply_block<Rows, Vectors>(arguments...);
}

// The last rows go in two even blocks: a block of one or two would wait on latency.
REGARD_INLINE Index next_rows(Index left) {
  return left >= 12 ? 6 : left > 6 ? (left + 1) / 2 : left;
}

struct Write {
  Lanes c;
  bool add;
  const float* shrink;
  Lookahead* ahead;

  REGARD_INLINE void operator()(Index row, Index lane, Vec sum) const {
    float* to = c.data + row * c.row + lane;
    store(to, !add ? sum : shrink ? sum + load(shrink + lane) * load(to) : sum + load(to));
  }
};

// c[rows, width] = a[rows, depth] b[depth, width]. With `add`, what c held is kept, first
// multiplied lane by lane by `shrink` if that is given.
inline void multiply(Scalars a, Lanes b, Lanes c, Index rows, Index depth, Index width,
                     bool add = false, const float* shrink = nullptr, Lookahead* ahead = nullptr) {
  for (Index lane = 0; lane < width; lane += kPanel * kLanes) {
    for (Index r = 0, block; r < rows; r += block) {
      block = next_rows(rows - r);
      const Lanes to{c.data + r * c.row + lane, c.row};
      const Write write{to, add, shrink ? shrink + lane : nullptr, ahead};
      multiply_sized(block, (width - lane) / kLanes, Scalars{a.data + r * a.row, a.row, a.step},
                     Lanes{b.data + lane, b.row}, depth, write);
    }
  }
}

REGARD_INLINE void transpose(Vec (&square)[kLanes]) {
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Vec next[kLanes];
#pragma GCC unroll 8
    for (int n = 0; n < kLanes / 2; ++n) {
      next[2 * n] = zip<0>(square[n], square[n + kLanes / 2], EachLane{});
      next[2 * n + 1] = zip<1>(square[n], square[n + kLanes / 2], EachLane{});
    }
#pragma GCC unroll 16
    for (int n = 0; n < kLanes; ++n) square[n] = next[n];
  }
}

// tile[column][row] = factor * from[row][column]. The tile has whole_vectors(columns) rows, and
// its lanes past `rows` are zeroed up to the end of their vector.
inline void rows_to_lanes(const float* from, Index stride, Index rows, Index columns, float* tile,
                          float factor = 1.f, Index pitch = kTile) {
  for (Index r = 0; r < rows; r += kLanes) {
    for (Index c = 0; c < columns; c += kLanes) {
      Vec square[kLanes];
#pragma GCC unroll 16
      for (int n = 0; n < kLanes; ++n) {
        square[n] = r + n < rows ? factor * load(from + (r + n) * stride + c, columns - c) : Vec{};
      }
      transpose(square);
#pragma GCC unroll 16
      for (int n = 0; n < kLanes; ++n) store(tile + (c + n) * pitch + r, square[n]);
    }
  }
}

// to[row][column] = tile[column][row], or += with `add`.
inline void lanes_to_rows(const float* tile, Index rows, Index columns, float* to, Index stride,
                          bool add = false) {
  for (Index r = 0; r < rows; r += kLanes) {
    for (Index c = 0; c < columns; c += kLanes) {
      Vec square[kLanes];
#pragma GCC unroll 16
      for (int n = 0; n < kLanes; ++n) {
        square[n] = c + n < columns ? load(tile + (c + n) * kTile + r) : Vec{};
      }
      transpose(square);
#pragma GCC unroll 16
      for (int n = 0; n < kLanes; ++n) {
        if (r + n >= rows) continue;
        float* at = to + (r + n) * stride + c;
        store(at, add ? square[n] + load(at, columns - c) : square[n], columns - c);
      }
    }
  }
}

}  // namespace
}  // namespace regard
