// y = x / sqrt(sum(x^2) / divisor + eps) * weight * activation(gate), along the last axis.
// Both norms of backends/norms.py are this. A task is a block of rows.
#pragma once

#include "fused.h"

namespace regard::fused {
namespace {

struct Norm {
  Threads threads;
  Index sizes[3], dim;
  double divisor, eps;
  Index silu;  // Or else the activation is the sigmoid.
  Rows<const float> x, weight, gate;
  Rows<float> y;
  Rows<float> dx, dweight, dgate;

  Index rows() const { return sizes[0] * sizes[1] * sizes[2]; }
};

constexpr Index kBlockRows = 256;

// Calls visit(i, j, k) for a block of rows, in the order in which x holds them.
template <class Visit>
REGARD_INLINE void each_row(const Norm& job, Index block, Visit visit) {
  const bool swapped = job.x.strides[1] < job.x.strides[2];
  const Index inners = job.sizes[swapped ? 1 : 2], outers = job.sizes[swapped ? 2 : 1];
  const Index first = block * kBlockRows;
  Index i = first / inners / outers, outer = first / inners % outers, inner = first % inners;
  for (Index left = lesser(kBlockRows, job.rows() - first); left > 0; --left) {
    visit(i, swapped ? inner : outer, swapped ? outer : inner);
    if (++inner == inners) inner = 0, ++outer;
    if (outer == outers) outer = 0, ++i;
  }
}

REGARD_INLINE float inverse_root(const float* x, Index dim, float share, float eps) {
  Vec sum = {};
  each_vector(dim, [&](Index c, Index lanes) REGARD_INLINED {
    const Vec some = load(x + c, lanes);
    sum += some * some;
  });
  return 1.f / __builtin_sqrtf(sum_lanes(sum) * share + eps);
}

// Both take the job by value: the compiler then knows that no store can change it.
void norm_forward(const Norm job, Index block) {
  const float share = 1 / job.divisor, eps = job.eps;
  each_row(job, block, [&](Index i, Index j, Index k) REGARD_INLINED {
    const float *const x = job.x.at(i, j, k), *const gate = job.gate.at(i, j, k);
    float* const y = job.y.at(i, j, k);
    const float scale = inverse_root(x, job.dim, share, eps);
    each_vector(job.dim, [&](Index c, Index lanes) REGARD_INLINED {
      Vec factor = job.weight ? load(job.weight.data + c, lanes) : splat(1.f);
      if (gate) {
        const Vec g = load(gate + c, lanes);
        factor *= job.silu ? g * sigmoid(g) : sigmoid(g);
      }
      store(y + c, load(x + c, lanes) * scale * factor, lanes);
    });
  });
}

// With u = x * scale, the normalised row: dx = scale * (du - u * (u . du) / divisor).
void norm_backward(const Norm job, Index block, float* dweight) {
  const float share = 1 / job.divisor, eps = job.eps;
  each_row(job, block, [&](Index i, Index j, Index k) REGARD_INLINED {
    const float *const x = job.x.at(i, j, k), *const gate = job.gate.at(i, j, k);
    const float* const dy = job.y.at(i, j, k);
    float *const dx = job.dx.at(i, j, k), *const dgate = job.dgate.at(i, j, k);
    const float scale = inverse_root(x, job.dim, share, eps);
    Vec along = {};
    each_vector(job.dim, [&](Index c, Index lanes) REGARD_INLINED {
      const Vec u = load(x + c, lanes) * scale;
      const Vec weight = job.weight ? load(job.weight.data + c, lanes) : splat(1.f);
      Vec du = load(dy + c, lanes);
      if (gate) {
        const Vec g = load(gate + c, lanes), s = sigmoid(g);
        store(dgate + c, du * u * weight * (job.silu ? silu_slope(g, s) : s * (1.f - s)), lanes);
        du *= job.silu ? g * s : s;
      }
      if (job.weight) add_to(dweight + c, du * u, kLanes);
      du *= weight;
      along += u * du;
      store(dx + c, du, lanes);
    });
    const float shrink = sum_lanes(along) * share * scale;
    each_vector(job.dim, [&](Index c, Index lanes) REGARD_INLINED {
      store(dx + c, (load(dx + c, lanes) - load(x + c, lanes) * shrink) * scale, lanes);
    });
  });
}

bool forward(const Norm& job) {
  return share(job.threads, job.rows() * job.dim, divide_up(job.rows(), kBlockRows), 0,
               [&](Index block, void*) { norm_forward(job, block); });
}

bool backward(const Norm& job) {
  const Index blocks = divide_up(job.rows(), kBlockRows);
  const Index size = job.weight ? whole_vectors(job.dim) : 0;
  Scratch scratch;
  float* const sums = scratch.take(greater<Index>(1, blocks) * size);
  if (scratch.failed) return false;
  clear(sums, greater<Index>(1, blocks) * size);
  const auto play = [&](Index block, void*) { norm_backward(job, block, sums + block * size); };
  if (!share(job.threads, job.rows() * job.dim, blocks, 0, play)) return false;
  add_up(sums, blocks, size);
  if (job.dweight) copy_scaled(job.dweight.data, 1.f, sums, job.dim);
  return true;
}

}  // namespace
}  // namespace regard::fused
