// How Python finds a kernel. backends/native/library.py mirrors these two structures.
#pragma once

#include "problem.h"

namespace regard {

// The size lets Python refuse a library that was built from other sources. The functions take the
// job that Python has packed, and return false if memory ran out.
struct Runner {
  Index job_size;
  bool (*run)(const void* job);
};

struct Passes {
  Index job_size;
  bool (*forward)(const void* job);
  bool (*backward)(const void* job);
};

}  // namespace regard

#define REGARD_EXPORT extern "C" __attribute__((visibility("default")))

// regard_norm_avx2, and so on. library.cpp tells which of them this processor can run.
#define REGARD_NAMED(name) REGARD_EXPANDED(name, REGARD_ISA)
#define REGARD_EXPANDED(name, isa) REGARD_PASTED(name, isa)
#define REGARD_PASTED(name, isa) regard_##name##_##isa

// These export the `run`, or the `forward` and `backward`, that take a `Job` where they are used.
#define REGARD_ON(Job, call) [](const void* job) { return call(*static_cast<const Job*>(job)); }
#define REGARD_RUNNER(name, Job) \
  REGARD_EXPORT const Runner REGARD_NAMED(name) = {sizeof(Job), REGARD_ON(Job, run)}
#define REGARD_PASSES(name, Job)                                                         \
  REGARD_EXPORT const Passes REGARD_NAMED(name) = {sizeof(Job), REGARD_ON(Job, forward), \
                                                   REGARD_ON(Job, backward)}
