// Vectors that hold four channels of each of kLanes / 4 tokens, so that four cover a chunk.
//
// One load of four channels of a query then meets all the keys before it, and a quarter of a chunk
// that lies after it can be left out.
#pragma once

#include "scan_squares.h"

namespace regard::scan {
namespace {

constexpr int kQuads = kLanes / 4;  // In a vector.

// Rows 4h to 4h + 3 of `to` hold quad h of each row of `from`, in order.
inline void gather_quads(Square& to, const Square& from) {
  for (Index h = 0; h < kQuads; ++h) {
    float* const quads = reinterpret_cast<float*>(to.rows) + 4 * h * kLanes;
    REGARD_EACH(i) memcpy(quads + 4 * i, from.at(i, 4 * h), 4 * sizeof(float));
  }
}

// The sum of each pair of neighbouring lanes of a, and then of b.
template <int... N>
REGARD_INLINE Vec sum_pairs(Vec a, Vec b, std::integer_sequence<int, N...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (2 * N)...) + __builtin_shufflevector(a, b, (2 * N + 1)...);
#else
  return __builtin_shuffle(a, b, IntVec{(2 * N)...}) +
         __builtin_shuffle(a, b, IntVec{(2 * N + 1)...});
#endif
}

// A lane for each token: the sum of its quad.
REGARD_INLINE Vec sum_quads(const Vec (&x)[4]) {
  constexpr EachLane each;
  return sum_pairs(sum_pairs(x[0], x[1], each), sum_pairs(x[2], x[3], each), each);
}

}  // namespace
}  // namespace regard::scan
