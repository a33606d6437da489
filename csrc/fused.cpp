// The small kernels around a scan, and the GRU. Compiled once for each instruction set.
#include "fused_convolution.h"
#include "fused_norm.h"
#include "gru_backward.h"
#include "gru_forward.h"

namespace regard::fused {

// Both functions return false if memory ran out.
struct Kernel {
  Index job_size;
  bool (*forward)(const void* job);
  bool (*backward)(const void* job);
};

template <class Job>
static constexpr Kernel kernel_for() {
  return {sizeof(Job), [](const void* job) { return forward(*static_cast<const Job*>(job)); },
          [](const void* job) { return backward(*static_cast<const Job*>(job)); }};
}

// regard_norm_avx2, and so on. library.cpp tells which of them this processor can run.
#define REGARD_PASTE(name, isa) regard_##name##_##isa
#define REGARD_EXPORT(name, isa) \
  extern "C" __attribute__((visibility("default"))) const Kernel REGARD_PASTE(name, isa)

REGARD_EXPORT(convolution, REGARD_ISA) = kernel_for<Convolution>();
REGARD_EXPORT(gru, REGARD_ISA) = kernel_for<Gru>();
REGARD_EXPORT(norm, REGARD_ISA) = kernel_for<Norm>();

}  // namespace regard::fused
