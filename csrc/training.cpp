// The kernels around attention in a training step. Compiled once for each instruction set.
#include "fused_dropout.h"
#include "fused_softmax.h"
#include "product.h"

namespace regard::fused {

struct Runner {
  Index job_size;
  bool (*run)(const void* job);  // Returns false if memory ran out.
};

template <class Job>
static constexpr Runner runner_for() {
  return {sizeof(Job), [](const void* job) { return run(*static_cast<const Job*>(job)); }};
}

// regard_product_avx2, and so on. library.cpp tells which of them this processor can run.
#define REGARD_PASTE(name, isa) regard_##name##_##isa
#define REGARD_EXPORT(name, isa) \
  extern "C" __attribute__((visibility("default"))) const Runner REGARD_PASTE(name, isa)

REGARD_EXPORT(dropout, REGARD_ISA) = runner_for<Dropping>();
REGARD_EXPORT(product, REGARD_ISA) = runner_for<Products>();
REGARD_EXPORT(softmax_error, REGARD_ISA) = runner_for<SoftmaxError>();

}  // namespace regard::fused
