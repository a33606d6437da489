// Turns pairs of channels by position * frequency, for inference. Compiled once for each
// instruction set. position/rotation.py defines the result.
#include "export.h"
#include "fused.h"

namespace regard::fused {
namespace {

// backends/rotary.py packs this.
struct Rotation {
  Threads threads;
  Index batch, heads, time, dim, pairs, interleaved;
  double gain;
  Rows<const float> x;
  const int64_t* positions;
  Index position_strides[2];
  const double* frequencies;  // [pair]
  float* y;                   // Dense, with x's shape.
};

template <int Stride>
void turn(const Rotation& job, const float* __restrict cos, const float* __restrict sin,
          const float* __restrict x, float* __restrict y) {
  const Index pairs = job.pairs, apart = Stride == 1 ? pairs : 1;
  for (Index n = 0; n < pairs; ++n) {
    const float a = x[n * Stride], b = x[n * Stride + apart];
    y[n * Stride] = a * cos[n] - b * sin[n];
    y[n * Stride + apart] = a * sin[n] + b * cos[n];
  }
  memcpy(y + 2 * pairs, x + 2 * pairs, (job.dim - 2 * pairs) * sizeof(float));
}

// A task is one token of every row, since rows mostly agree in its position.
bool run(const Rotation& job) {
  const Index numbers = job.batch * job.heads * job.time * job.dim;
  const Index bytes = 2 * job.pairs * sizeof(float);
  return share(job.threads, numbers, job.time, bytes, [&](Index token, void* memory) {
    float *const cos = static_cast<float*>(memory), *const sin = cos + job.pairs;
    const int64_t* position = job.positions + token * job.position_strides[1];
    for (Index row = 0; row < job.batch; ++row) {
      const int64_t at = position[row * job.position_strides[0]];
      if (!row || at != position[(row - 1) * job.position_strides[0]]) {
        // In double precision, which far positions need.
        for (Index n = 0; n < job.pairs; ++n) {
          const double angle = at * job.frequencies[n];
          cos[n] = job.gain * __builtin_cos(angle), sin[n] = job.gain * __builtin_sin(angle);
        }
      }
      float* y = job.y + (row * job.heads * job.time + token) * job.dim;
      for (Index head = 0; head < job.heads; ++head, y += job.time * job.dim) {
        (job.interleaved ? turn<2> : turn<1>)(job, cos, sin, job.x.at(row, head, token), y);
      }
    }
  });
}

}  // namespace

REGARD_RUNNER(rotary, Rotation);

}  // namespace regard::fused
