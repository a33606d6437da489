// The library's C interface. It links neither PyTorch nor Python.
#include <cstring>

#include "export.h"

namespace regard {
extern const Kernels baseline, avx2, avx512, neon;
}

// Lets Python refuse a library that was built from other sources.
REGARD_EXPORT int64_t regard_problem_size() { return sizeof(regard::Problem); }

// The kernels for the named instruction set, or null if this processor does not have it.
REGARD_EXPORT const regard::Kernels* regard_kernels(const char* name) {
#if defined(__x86_64__)
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  if (avx512 && !strcmp(name, "avx512")) return &regard::avx512;
  if (avx2 && !strcmp(name, "avx2")) return &regard::avx2;
#endif
#if defined(__aarch64__)
  return strcmp(name, "neon") ? nullptr : &regard::neon;
#else
  return strcmp(name, "baseline") ? nullptr : &regard::baseline;
#endif
}
