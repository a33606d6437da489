// y = x weight^T + bias, for an x of few rows. Compiled once for each instruction set.
//
// Reading the weights from memory takes about as long as the arithmetic, so the two must overlap,
// and there is no time to rearrange the weights. They are read where they lie, four numbers at a
// time, while the next ones are prefetched. It is x that is rearranged: a vector holds the same
// four channels of several rows.
#include "export.h"
#include "workers.h"

namespace regard::linear {

// backends/linear.py packs this. Every tensor is dense, and `depth` is a multiple of four.
struct Product {
  Index threads;
  ParallelFor parallel_for;
  Index rows, depth, outputs;
  const float *x, *weight, *bias;  // [row, depth], [output, depth], and [output] or null.
  float* y;                        // [row, output]
};

namespace {

constexpr int kQuad = 4, kRowsPerVector = kLanes / kQuad;
constexpr int kOutputs = 6;  // In a block, which with kPanel vectors of rows fills the registers.
constexpr int kPanelRows = kPanel * kRowsPerVector;
constexpr int kStreams = 3;
constexpr Index kTaskWeights = 1 << 18;

// Each quad of the result is a[First], a[First + 2], b[First], b[First + 2] of that quad.
template <int First, int... N>
REGARD_INLINE Vec alternate(Vec a, Vec b, std::integer_sequence<int, N...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (N / 4 * 4 + N % 2 * 2 + First + N % 4 / 2 * kLanes)...);
#else
  return __builtin_shuffle(a, b, IntVec{(N / 4 * 4 + N % 2 * 2 + First + N % 4 / 2 * kLanes)...});
#endif
}

REGARD_INLINE Vec add_pairs(Vec a, Vec b) {
  return alternate<0>(a, b, EachLane{}) + alternate<1>(a, b, EachLane{});
}

// A thread's own copy of x, as [panel, quad of channels, row of the panel, 4]. The last panel has
// only as many vectors as it needs.
struct Panels {
  float* const data;

  Panels(const Problem& p, Scratch& scratch)
      : data(scratch.take(divide_up(p.queries, kRowsPerVector) * kRowsPerVector * p.dim)) {
    if (!data) return;
    float* to = data;
    for (Index first = 0; first < p.queries; first += kPanelRows) {
      const Index rows = lesser<Index>(kPanelRows, p.queries - first);
      const Index padded = divide_up(rows, kRowsPerVector) * kRowsPerVector;
      const float* const from = p.q.data + first * p.dim;
      for (Index c = 0, dim = p.dim; c < dim; c += kQuad) {
        for (Index r = 0; r < padded; ++r, to += kQuad) {
          memcpy(to, from + lesser(r, rows - 1) * dim + c, kQuad * sizeof(float));
        }
      }
    }
  }
};

// Weights to ask the cache for, in kStreams runs that lie `apart` bytes from each other, because
// memory serves several runs faster than one. Each goes on by `step` bytes for a quad of channels.
struct Ahead {
  uintptr_t address;
  Index step, apart;
};

// One panel of rows by one block of outputs.
template <int Vectors>
void multiply_block(const Product& p, const float* panel, Index row, Index output, Ahead ahead) {
  const Index depth = p.depth, outputs = lesser<Index>(kOutputs, p.outputs - output);
  const float* weights[kOutputs];
  Vec sum[kOutputs][Vectors];
#pragma GCC unroll 6
  for (int n = 0; n < kOutputs; ++n) {
    weights[n] = p.weight + (output + lesser<Index>(n, outputs - 1)) * depth;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sum[n][v] = Vec{};
  }
  for (Index c = 0; c < depth; c += kQuad, panel += Vectors * kLanes, ahead.address += ahead.step) {
#pragma GCC unroll 3
    for (int n = 0; n < kStreams; ++n) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead.address + n * ahead.apart), 0, 2);
    }
    Vec x[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) x[v] = load(panel + v * kLanes);
#pragma GCC unroll 6
    for (int n = 0; n < kOutputs; ++n) {
      const Vec weight = splat_quad(weights[n] + c);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sum[n][v] += weight * x[v];
    }
  }

  float bias[2 * kQuad] = {}, totals[2][Vectors * kLanes];  // Outputs 0 to 3, then 4 and 5.
  for (Index n = 0; p.bias && n < outputs; ++n) bias[n] = p.bias[output + n];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    const Vec first = add_pairs(add_pairs(sum[0][v], sum[1][v]), add_pairs(sum[2][v], sum[3][v]));
    const Vec rest = add_pairs(add_pairs(sum[4][v], sum[5][v]), Vec{});
    store(totals[0] + v * kLanes, first + splat_quad(bias));
    store(totals[1] + v * kLanes, rest + splat_quad(bias + kQuad));
  }
  const Index rows = lesser<Index>(Vectors * kRowsPerVector, p.rows - row), stride = p.outputs;
  float* y = p.y + row * stride + output;
  for (Index r = 0; r < rows; ++r, y += stride) {
    if (outputs == kOutputs) {
      memcpy(y, totals[0] + r * kQuad, kQuad * sizeof(float));
      memcpy(y + kQuad, totals[1] + r * kQuad, (kOutputs - kQuad) * sizeof(float));
    } else {
      for (Index n = 0; n < outputs; ++n) y[n] = totals[n / kQuad][r * kQuad + n % kQuad];
    }
  }
}

template <int Vectors = kPanel, class... Arguments>
REGARD_INLINE void multiply_sized(Index vectors, const Arguments&... arguments) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return multiply_sized<Vectors - 1>(vectors, arguments...);
  }
  multiply_block<Vectors>(arguments...);
}

// Every row by one block of outputs. The panels share out the fetching of the next block.
void multiply_rows(const Product& p, const Panels& x, Index output) {
  const Index apart = kOutputs / kStreams * p.depth * sizeof(float);
  const Index step = divide_up(apart, p.depth / kQuad * divide_up(p.rows, kPanelRows));
  const uintptr_t weights = reinterpret_cast<uintptr_t>(p.weight);
  Ahead ahead{weights + (output + kOutputs) * p.depth * sizeof(float), step, apart};
  for (Index row = 0; row < p.rows; row += kPanelRows) {
    const Index vectors = divide_up(p.rows - row, kRowsPerVector);
    multiply_sized(vectors, p, x.data + row * p.depth, row, output, ahead);
    ahead.address += step * (p.depth / kQuad);
  }
}

// A task is a long run of blocks, because nothing fetches its first block ahead.
bool run(const Product& p) {
  Problem sizes{};
  sizes.threads = p.threads, sizes.parallel_for = p.parallel_for;
  sizes.queries = p.rows, sizes.dim = p.depth, sizes.q.data = p.x;
  const Index blocks = divide_up(p.outputs, kOutputs);
  const Index tasks = p.threads * divide_up(p.outputs * p.depth, p.threads * kTaskWeights);
  return share_out<Panels>(sizes, tasks, [&](const Panels& x, Index task) {
    for (Index block = task * blocks / tasks; block < (task + 1) * blocks / tasks; ++block) {
      multiply_rows(p, x, block * kOutputs);
    }
    return 0;
  }) >= 0;
}

}  // namespace

REGARD_RUNNER(linear, Product);

}  // namespace regard::linear
