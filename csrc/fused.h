// What the small kernels around a scan share. backends/fused.py packs their arguments: the threads,
// the kernel's own numbers, its inputs, its results (in backward, their gradients), and last the
// gradients of the inputs.
#pragma once

#include "workers.h"

namespace regard::fused {
namespace {

struct Threads {
  Index count;
  ParallelFor parallel_for;
};

// A tensor whose last axis is contiguous, with the strides of the others. Null data means absent.
template <class T>
struct Rows {
  T* data;
  Index strides[3];

  explicit operator bool() const { return data; }
  T* at(Index i, Index j = 0, Index k = 0) const {
    return data + i * strides[0] + j * strides[1] + k * strides[2];
  }
};

// Below about this many numbers, waking a second thread costs more than it saves.
constexpr Index kWorthThreads = 20'000;

// Calls play(task, memory) for each task. `memory` is `bytes` long, and the thread's own.
template <class Play>
bool share(const Threads& threads, Index numbers, Index tasks, Index bytes, Play play) {
  struct Worker {
    void* memory;
    Worker(const Problem& p, Scratch& scratch) : memory(scratch.take<char>(p.dim)) {}
  };
  Problem p{};
  p.dim = bytes;
  p.threads = numbers > kWorthThreads ? threads.count : 1;
  p.parallel_for = threads.parallel_for;
  return share_out<Worker>(p, tasks, [&](Worker& worker, Index task) {
    play(task, worker.memory);
    return 0;
  }) >= 0;
}

#define REGARD_INLINED __attribute__((always_inline))

// Calls visit(first, lanes) along a row. `lanes` is a constant in all calls but the last.
template <class Visit>
REGARD_INLINE void each_vector(Index count, Visit visit) {
  Index first = 0;
  for (; first + kLanes <= count; first += kLanes) visit(first, kLanes);
  if (first < count) visit(first, count - first);
}

// Adds `count` arrays of whole vectors into the first. Each task has summed into one of its own,
// so the total does not depend on which thread took which task.
inline void add_up(float* arrays, Index count, Index size) {
  for (Index n = 1; n < count; ++n) add_scaled(arrays, 1.f, arrays + n * size, size);
}

REGARD_INLINE Vec sigmoid(Vec x) { return 1.f / (1.f + exp2(lesser(splat(127.f), x * -kLog2E))); }

// The derivative of x * sigmoid(x), given s = sigmoid(x).
REGARD_INLINE Vec silu_slope(Vec x, Vec s) { return s * (1.f + x * (1.f - s)); }

}  // namespace
}  // namespace regard::fused
