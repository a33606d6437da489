// The vector operations that only decoding needs: widening narrow numbers, and sums across lanes.
#pragma once

#include "simd.h"

namespace regard::decode {
namespace {

struct AllLanes {
  Vec operator()(const float* from) const { return load(from); }
};

// Loads the first `count` numbers of a vector, and zeros. It touches no memory beyond them.
class FirstLanes {
 public:
#if defined(__AVX512F__)
  explicit FirstLanes(Index count) : mask_((1u << lesser<Index>(count, kLanes)) - 1) {}
  Vec operator()(const float* from) const { return _mm512_maskz_loadu_ps(mask_, from); }

 private:
  const __mmask16 mask_;
#elif defined(__AVX2__)
  explicit FirstLanes(Index count) : mask_(counting_from(0) < int32_t(count)) {}
  Vec operator()(const float* from) const { return _mm256_maskload_ps(from, (__m256i)mask_); }

 private:
  const IntVec mask_;
#else
  explicit FirstLanes(Index count) : count_(count) {}
  Vec operator()(const float* from) const { return load(from, count_); }

 private:
  const Index count_;
#endif
};

typedef uint16_t HalfVec __attribute__((vector_size(2 * kLanes)));

REGARD_INLINE HalfVec load_halves(const uint16_t* from, Index count) {
  if (__builtin_expect(count >= kLanes, 1)) return load<HalfVec>(from);
#if defined(__AVX512F__)
  return (HalfVec)_mm256_maskz_loadu_epi16((1u << count) - 1, from);
#else
  HalfVec x = {};
  memcpy(&x, from, count * sizeof *from);
  return x;
#endif
}

// With AVX-512, the forms that take no mask make GCC 12 warn of an undefined operand.
REGARD_INLINE BitVec zero_extended(HalfVec x) {
#if defined(__AVX512F__)
  return (BitVec)_mm512_maskz_cvtepu16_epi32(0xffff, (__m256i)x);
#elif defined(__AVX2__)
  return (BitVec)_mm256_cvtepu16_epi32((__m128i)x);
#else
  return __builtin_convertvector(x, BitVec);
#endif
}

REGARD_INLINE Vec from_bfloat16(HalfVec x) { return (Vec)(zero_extended(x) << 16); }

REGARD_INLINE Vec from_float16(HalfVec x) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, (__m256i)x);
#elif defined(__F16C__)
  return _mm256_cvtph_ps((__m128i)x);
#else
  const BitVec bits = zero_extended(x), size = bits & 0x7fff;
  const Vec subnormal = __builtin_convertvector((IntVec)size, Vec) * 0x1p-24f;
  const BitVec normal = (size << 13) + ((127 - 15) << 23), infinite = normal | 0x7f800000;
  const BitVec wide = size < 0x0400 ? (BitVec)subnormal : size < 0x7c00 ? normal : infinite;
  return (Vec)(wide | (bits ^ size) << 16);
#endif
}

// The first `count` codes of Bits bits each, lowest bits first.
template <int Bits>
REGARD_INLINE Vec from_codes(const uint8_t* from, Index count) {
  constexpr int kBytes = kLanes * Bits / 8, kWord = kBytes < 4 ? kBytes : 4;
  uint8_t last[kBytes] = {};
  if (__builtin_expect(count < kLanes, 0)) {
    from = static_cast<uint8_t*>(memcpy(last, from, divide_up(count * Bits, 8)));
  }
  const BitVec bit = (BitVec)counting_from(0) * Bits;
  BitVec words = {};
  for (unsigned byte = 0; byte < kBytes; byte += 4) {
    uint32_t word = 0;
    memcpy(&word, from + byte, kWord);
    words = bit >= 8 * byte ? BitVec{} + word : words;
  }
  return __builtin_convertvector((IntVec)(words >> (bit & 31) & ((1 << Bits) - 1)), Vec);
}

// Lane n comes from lane n ^ Flip: of `b` if n has the bit Choose, and else of `a`.
template <int Choose, int Flip, int... N>
REGARD_INLINE Vec pick(Vec a, Vec b, std::integer_sequence<int, N...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, ((N ^ Flip) + (N & Choose ? kLanes : 0))...);
#else
  return __builtin_shuffle(a, b, IntVec{((N ^ Flip) + (N & Choose ? kLanes : 0))...});
#endif
}

// Lane n is the sum of the lanes of x[n]. Overwrites x.
template <int Half = kLanes / 2>
REGARD_INLINE Vec sum_each(Vec (&x)[kLanes]) {
#pragma GCC unroll 8
  for (int n = 0; n < Half; ++n) {
    const Vec a = x[n], b = x[n + Half];
    x[n] = pick<Half, 0>(a, b, EachLane{}) + pick<Half, Half>(a, b, EachLane{});
  }
  if constexpr (Half > 1) return sum_each<Half / 2>(x);
  return x[0];
}

// Each lane becomes the join of all the lanes that lie a multiple of Period from it.
template <int Period, class Join>
REGARD_INLINE Vec join_every(Vec x, Join join) {
  if constexpr (Period < kLanes) {
    return join_every<2 * Period>(join(x, pick<0, Period>(x, x, EachLane{})), join);
  }
  return x;
}

}  // namespace
}  // namespace regard::decode
