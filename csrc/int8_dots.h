// Sums of products of bytes, in each processor's own instructions. All give the same integers.
//
// A lane holds four weights of one output, each stored with 128 added, and meets four signed codes
// of one row. A way of multiplying them has:
//   kRows    how many rows fill the registers, with kPanel vectors of outputs;
//   kWords   the 32-bit words that four codes take, and `spread`, which makes them of a vector;
//   kOffset  what is still added to each weight when it is multiplied;
//   a constructor from a vector of weights, and `add`, which adds their products to a sum.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#if defined(__linux__)
#include <sys/auxv.h>
#endif
#endif

#include "simd.h"

namespace regard::int8 {
namespace {

constexpr int kGroup = 64;  // Channels of a row that share a step.
constexpr int kQuads = kGroup / 4;

REGARD_INLINE IntVec repeat(int32_t word) { return word - IntVec{}; }

#if defined(__x86_64__)

// In 16 bits. Before VNNI, x86's only product of bytes saturates.
struct Widening {
  typedef int16_t Pairs __attribute__((vector_size(4 * kLanes)));
  typedef uint16_t UnsignedPairs __attribute__((vector_size(4 * kLanes)));
  static constexpr int kRows = 4, kWords = 2, kOffset = 128;

  static REGARD_INLINE IntVec spread(IntVec codes, int word) {
    return (IntVec)((word ? (Pairs)codes : (Pairs)((UnsignedPairs)codes << 8)) >> 8);
  }

  IntVec even, odd;
  Widening() = default;
  explicit Widening(IntVec weights)
      : even(weights & 0x00FF00FF), odd((IntVec)((UnsignedPairs)weights >> 8)) {}

  REGARD_INLINE IntVec add(IntVec sum, const int32_t* codes) const {
    return sum + (dot_pairs(even, repeat(codes[0])) + dot_pairs(odd, repeat(codes[kQuads])));
  }

  static REGARD_INLINE IntVec dot_pairs(IntVec a, IntVec b) {
#if defined(__AVX512BW__)
    return (IntVec)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (IntVec)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
    return (IntVec)_mm_madd_epi16((__m128i)a, (__m128i)b);
#endif
  }
};

#else

struct Widening {
  static constexpr int kRows = 4, kWords = 1, kOffset = 0;
  static REGARD_INLINE IntVec spread(IntVec codes, int) { return codes; }

  IntVec weights;
  Widening() = default;
  explicit Widening(IntVec stored) : weights((IntVec)((BitVec)stored ^ 0x80808080u)) {}

  REGARD_INLINE IntVec add(IntVec sum, const int32_t* codes) const {
#if defined(__aarch64__)
    // No number is -128, so the sum of two products fits in 16 bits.
    const int8x16_t a = (int8x16_t)weights, b = (int8x16_t)repeat(*codes);
    const int16x8_t low = vmull_s8(vget_low_s8(a), vget_low_s8(b));
    return (IntVec)vpadalq_s16((int32x4_t)sum, vpaddq_s16(low, vmull_high_s8(a, b)));
#else
    for (int shift = 0; shift < 32; shift += 8) {
      const IntVec a = (IntVec)((BitVec)weights << shift) >> 24;
      sum += a * ((IntVec)((BitVec)repeat(*codes) << shift) >> 24);
    }
    return sum;
#endif
  }
};

#endif

// One instruction for four products, which not every processor of an instruction set has. It is
// written in assembly, since its intrinsic would need the whole file compiled for those that do.
#if defined(__AVX512BW__)

struct Direct {
  static constexpr int kRows = 6, kWords = 1, kOffset = 128;
  static bool available() { return __builtin_cpu_supports("avx512vnni"); }
  static REGARD_INLINE IntVec spread(IntVec codes, int) { return codes; }

  IntVec weights;
  Direct() = default;
  explicit Direct(IntVec stored) : weights(stored) {}

  REGARD_INLINE IntVec add(IntVec sum, const int32_t* codes) const {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(repeat(*codes)));
    return sum;
  }
};

#elif defined(__aarch64__) && (defined(__ARM_FEATURE_DOTPROD) || defined(HWCAP_ASIMDDP))

#if defined(__ARM_FEATURE_DOTPROD)
#define REGARD_SDOT "sdot %0.4s, %1.16b, %2.16b"
#else
// No directive enables sdot in the assemblers of both GCC and Clang 14, so we encode it ourselves.
asm(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    ".equ .Lnumber_of_v\\n, \\n\n"
    ".endr");
#define REGARD_SDOT \
  ".inst 0x4e809400 | .Lnumber_of_%0 | (.Lnumber_of_%1 << 5) | (.Lnumber_of_%2 << 16)"
#endif

struct Direct : Widening {
  using Widening::Widening;
  static constexpr int kRows = 6;

#if defined(__ARM_FEATURE_DOTPROD)
  static bool available() { return true; }
#else
  static bool available() { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }
#endif

  REGARD_INLINE IntVec add(IntVec sum, const int32_t* codes) const {
    asm(REGARD_SDOT : "+w"(sum) : "w"(weights), "w"(repeat(*codes)));
    return sum;
  }
};

#else

struct Direct : Widening {
  using Widening::Widening;
  static bool available() { return false; }
};

#endif

}  // namespace
}  // namespace regard::int8
