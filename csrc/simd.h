// Vectors as wide as the instruction set allows, and the arithmetic that attention needs.
//
// Everything in the kernels' headers has internal linkage and avoids the standard library's
// inline functions: the linker would otherwise keep one copy of each for all instruction sets.
#pragma once

#include <cstring>
#include <utility>
#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "problem.h"

namespace regard {
namespace {

// kPanel vectors by six rows of accumulators fill most of the register file.
#if defined(__AVX512F__)
constexpr int kLanes = 16, kPanel = 4;
#elif defined(__AVX2__)
constexpr int kLanes = 8, kPanel = 2;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kPanel = 4;
#else
constexpr int kLanes = 4, kPanel = 2;
#endif

typedef float Vec __attribute__((vector_size(4 * kLanes)));
typedef int32_t IntVec __attribute__((vector_size(4 * kLanes)));
typedef uint32_t BitVec __attribute__((vector_size(4 * kLanes)));
using EachLane = std::make_integer_sequence<int, kLanes>;

constexpr float kInfinity = __builtin_inff();
constexpr float kLog2E = 1.44269504f;

#define REGARD_INLINE inline __attribute__((always_inline))

template <class T>
REGARD_INLINE T lesser(T a, T b) { return a < b ? a : b; }
template <class T>
REGARD_INLINE T greater(T a, T b) { return a > b ? a : b; }

REGARD_INLINE Index divide_up(Index n, Index size) { return (n + size - 1) / size; }
REGARD_INLINE Index whole_vectors(Index n) { return divide_up(n, kLanes) * kLanes; }

REGARD_INLINE Vec splat(float x) { return x - Vec{}; }

template <class V = Vec, class T>
REGARD_INLINE V load(const T* from) {
  V x;
  memcpy(&x, from, sizeof x);
  return x;
}

// The four numbers at `from`, repeated along a vector.
REGARD_INLINE Vec splat_quad(const float* from) {
#if defined(__AVX512F__)
  return _mm512_maskz_broadcast_f32x4(0xffff, _mm_loadu_ps(from));
#elif defined(__AVX2__)
  return _mm256_broadcast_ps(reinterpret_cast<const __m128*>(from));
#else
  return load(from);
#endif
}

REGARD_INLINE void store(float* to, Vec x) { memcpy(to, &x, sizeof x); }

// Reads at most `count` numbers; the other lanes are zero.
REGARD_INLINE Vec load(const float* from, Index count) {
  if (__builtin_expect(count >= kLanes, 1)) return load(from);
  float lanes[kLanes] = {};
  for (Index n = 0; n < count; ++n) lanes[n] = from[n];
  return load(lanes);
}

// Writes at most `count` numbers.
REGARD_INLINE void store(float* to, Vec x, Index count) {
  if (__builtin_expect(count >= kLanes, 1)) return store(to, x);
  float lanes[kLanes];
  store(lanes, x);
  for (Index n = 0; n < count; ++n) to[n] = lanes[n];
}

REGARD_INLINE void add_to(float* to, Vec x, Index count) { store(to, load(to, count) + x, count); }

template <int... N>
REGARD_INLINE IntVec lane_numbers(std::integer_sequence<int, N...>) { return IntVec{N...}; }

// first, first + 1, first + 2, ...
REGARD_INLINE IntVec counting_from(Index first) {
  return lane_numbers(EachLane{}) + static_cast<int32_t>(first);
}

// Interleaves the low (Half = 0) or high (Half = 1) halves of two vectors.
template <int Half, int... N>
REGARD_INLINE Vec zip(Vec a, Vec b, std::integer_sequence<int, N...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (Half * kLanes / 2 + N / 2 + N % 2 * kLanes)...);
#else
  return __builtin_shuffle(a, b, IntVec{(Half * kLanes / 2 + N / 2 + N % 2 * kLanes)...});
#endif
}

REGARD_INLINE float sum_lanes(Vec x) {
#pragma GCC unroll 4
  for (int n = 1; n < kLanes; n *= 2) x = zip<0>(x, x, EachLane{}) + zip<1>(x, x, EachLane{});
  return x[0];
}

// 2^f for |f| <= 1/2.
REGARD_INLINE Vec exp2_fraction(Vec f) {
  const Vec tail = 0.0555073374f + f * (0.00967151265f + f * 0.00132647271f);
  return 1.f + f * (0.693146978f + f * (0.240222421f + f * tail));
}

// 2^x for x < 128, to 2e-7. NaN for NaN, and 0 below -127 while subnormals are flushed.
REGARD_INLINE Vec exp2(Vec x) {
#if defined(__AVX512F__)
  const Vec f = _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  return _mm512_maskz_scalef_ps(0xFFFF, exp2_fraction(f), x - f);
#else
  // Adding 1.5 * 2^23 rounds to an integer, which is left in the low bits with its bias of 127.
  constexpr float kRound = 12582912.f + 127.f;
  x = greater(splat(-127.f), x);
  const Vec rounded = x + kRound;
  return exp2_fraction(x - (rounded - kRound)) * (Vec)((BitVec)rounded << 23);
#endif
}

REGARD_INLINE Vec exp(Vec x) { return exp2(x * kLog2E); }

REGARD_INLINE Vec tanh(Vec x) {
  return 1.f - 2.f / (exp2(lesser(splat(60.f), x * (2 * kLog2E))) + 1.f);
}

REGARD_INLINE float dot(const float* a, const float* b, Index count) {
  Vec sum = {};
  for (Index c = 0; c < count; c += kLanes) sum += load(a + c, count - c) * load(b + c, count - c);
  return sum_lanes(sum);
}

// to += factor * from
REGARD_INLINE void add_scaled(float* to, float factor, const float* from, Index count) {
  for (Index c = 0; c < count; c += kLanes) {
    add_to(to + c, factor * load(from + c, count - c), count - c);
  }
}

// to = factor * from
REGARD_INLINE void copy_scaled(float* to, float factor, const float* from, Index count) {
  for (Index c = 0; c < count; c += kLanes) {
    store(to + c, factor * load(from + c, count - c), count - c);
  }
}

REGARD_INLINE void clear(float* to, Index count) { memset(to, 0, count * sizeof(float)); }

}  // namespace
}  // namespace regard
