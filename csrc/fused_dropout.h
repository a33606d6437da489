// y = residual + dropout(x), over dense tensors. layers/dropout.py launches it.
#pragma once

#include "fused.h"
#include "head.h"

namespace regard::fused {
namespace {

struct Dropping {
  Threads threads;
  Index count, seed, drop_below;
  double keep_scale;
  const float *x, *residual;  // The residual may be null.
  float* y;
};

bool run(const Dropping& given) {
  constexpr Index kBlock = 1 << 13;
  const Index tasks = divide_up(given.count, kBlock);
  return share(given.threads, given.count, tasks, 0, [&](Index task, void*) {
    const Dropping job = given;
    const Index first = task * kBlock;
    const uint32_t key = scramble(uint32_t(job.seed)), drop_below = job.drop_below;
    const Vec keep = splat(job.keep_scale);
    each_vector(lesser(kBlock, job.count - first), [&](Index at, Index lanes) REGARD_INLINED {
      at += first;
      const BitVec place = (BitVec)counting_from(0) + uint32_t(at);
      const BitVec hash = scramble(key ^ (place * 0x9e3779b1u));
      const Vec y = load(job.x + at, lanes) * (hash < drop_below ? Vec{} : keep);
      store(job.y + at, job.residual ? y + load(job.residual + at, lanes) : y, lanes);
    });
  });
}

}  // namespace
}  // namespace regard::fused
