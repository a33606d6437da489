// From each row of logits to softmax(logits) - confidence * one_hot(target), in place: the gradient
// of a cross-entropy. backends/softmax_error.py has the definition.
#pragma once

#include "fused.h"

namespace regard::fused {
namespace {

struct SoftmaxError {
  Threads threads;
  Index rows, columns;
  double confidence;
  float* logits;
  const int64_t* targets;
  float* normalisers;  // Each row's log-sum-exp.
};

// Lanes past the row's end hold -infinity.
REGARD_INLINE Vec load_logits(const float* from, Index lanes) {
  if (lanes == kLanes) return load(from);
  return counting_from(0) < int32_t(lanes) ? load(from, lanes) : splat(-kInfinity);
}

bool run(const SoftmaxError& job) {
  const Index columns = job.columns;
  return share(job.threads, job.rows * columns, job.rows, 0, [&](Index row, void*) {
    float* const x = job.logits + row * columns;
    Vec peaks = splat(-kInfinity), sums = {};
    each_vector(columns, [&](Index c, Index lanes) REGARD_INLINED {
      peaks = greater(load_logits(x + c, lanes), peaks);
    });
    float peak = peaks[0];
    for (int n = 1; n < kLanes; ++n) peak = greater(peaks[n], peak);
    each_vector(columns, [&](Index c, Index lanes) REGARD_INLINED {
      __builtin_prefetch(x + columns + c, 1, 2);
      const Vec weight = exp(load_logits(x + c, lanes) - peak);
      sums += weight;
      store(x + c, weight, lanes);
    });
    const float sum = sum_lanes(sums);
    copy_scaled(x, 1 / sum, x, columns);
    x[job.targets[row]] -= job.confidence;
    job.normalisers[row] = peak + __builtin_logf(sum);
  });
}

}  // namespace
}  // namespace regard::fused
