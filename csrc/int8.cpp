// y = x weight^T + bias in 8 bits, for any number of rows. Compiled once for each instruction set.
//
// backends/int8.py defines the result, and rounds and lays out the weights. Outputs lie along the
// lanes, so nothing is summed across them. Each thread rounds the rows that it needs. A group's
// products are summed exactly, and the groups in order, so no bit depends on the number of threads
// or on the other rows.
#include "export.h"
#include "int8_dots.h"
#include "workers.h"

namespace regard::int8 {

// backends/int8.py packs this. Every tensor is dense.
struct Product {
  Index threads;
  ParallelFor parallel_for;
  Index direct;  // Whether to use the processor's dot product of bytes, if it has one.
  Index rows, depth, outputs;
  const float* x;  // [row, depth]
  // [strip, quad of channels, output of the strip, 4], padded to whole blocks and whole groups.
  const uint8_t* weights;
  const float *steps, *bias;  // [output], and [output] or null.
  float* y;                   // [row, output]
};

namespace {

constexpr int kStrip = 16, kLine = 4 * kStrip;  // A strip's outputs, and its bytes for one quad.
constexpr int kBlock = 64, kTile = kPanel * kLanes;  // Outputs: of the padding, and in registers.
constexpr Index kChunkRows = 96;  // Their codes stay in the second-level cache.
constexpr Index kTaskWeights = 1 << 20;
// Below about this many multiplications, waking a second thread costs more than it saves.
constexpr Index kWorthThreads = 1 << 16;
constexpr float kLeastPeak = 1e-30f;

// One group of one row.
template <class Dots>
struct Rounded {
  int32_t codes[Dots::kWords * kQuads];
  float step;
  int32_t start;  // Of each sum: it cancels the weights' offset.
};

// The largest magnitude, or NaN if there is one: as integers, the bits have that order.
REGARD_INLINE float peak_of(const float* x) {
  IntVec most = (IntVec)splat(kLeastPeak);
  for (int c = 0; c < kGroup; c += kLanes) most = greater(most, load<IntVec>(x + c) & 0x7FFFFFFF);
#pragma GCC unroll 4
  for (int n = 1; n < kLanes; n *= 2) {
    const Vec bits = (Vec)most;
    most = greater((IntVec)zip<0>(bits, bits, EachLane{}), (IntVec)zip<1>(bits, bits, EachLane{}));
  }
  return ((Vec)most)[0];
}

template <class Dots>
REGARD_INLINE void round_group(const float* x, Rounded<Dots>& to) {
  typedef int8_t Bytes __attribute__((vector_size(kLanes)));
  constexpr float kRound = 12582912.f;  // Adding 1.5 * 2^23 leaves an integer in the low bits.
  to.step = peak_of(x) * (1.f / 127);
  const float inverse = 1.f / to.step;
  int8_t codes[kGroup];
  Vec sum = {};
  for (int c = 0; c < kGroup; c += kLanes) {
    // The bound replaces NaN, and keeps the product from fusing with the sum, which rounds apart.
    const Vec shifted = lesser(load(x + c) * inverse, splat(127.f)) + kRound;
    const Bytes low = __builtin_convertvector((IntVec)shifted, Bytes);
    memcpy(codes + c, &low, sizeof low);
    sum += shifted - kRound;
  }
  to.start = -Dots::kOffset * static_cast<int32_t>(sum_lanes(sum));
  for (int word = 0; word < Dots::kWords; ++word) {
    for (int quad = 0; quad < kQuads; quad += kLanes) {
      const IntVec spread = Dots::spread(load<IntVec>(codes + 4 * quad), word);
      memcpy(to.codes + word * kQuads + quad, &spread, sizeof spread);
    }
  }
}

// A thread's own rounding of some rows, as [panel, group, row of the panel].
template <class Dots>
struct Chunk {
  const Index groups;
  Rounded<Dots>* const data;
  Index first = -1, rows = 0;

  Chunk(const Problem& sizes, Scratch& scratch)
      : groups(divide_up(sizes.dim, kGroup)),
        data(scratch.take<Rounded<Dots>>((sizes.queries + Dots::kRows) * groups)) {}

  void hold(const Product& p, Index from, Index to) {
    if (from == first) return;
    first = from, rows = to - from;
    for (Index r = 0; r < rows; ++r) {
      const float* x = p.x + (first + r) * p.depth;
      Rounded<Dots>* group = data + (r - r % Dots::kRows) * groups + r % Dots::kRows;
      Index left = p.depth;
      for (; left >= kGroup; left -= kGroup, x += kGroup, group += Dots::kRows) {
        round_group(x, *group);
      }
      if (left) {
        float padded[kGroup] = {};
        memcpy(padded, x, left * sizeof(float));
        round_group(padded, *group);
      }
    }
  }
};

// Weights to ask the cache for. The address in each strip goes on by `step` bytes for a quad.
struct Ahead {
  uintptr_t address;
  Index step;
};

// One panel of rows by one tile of outputs.
template <class Dots, int Rows>
void multiply_tile(const Product& p, const Chunk<Dots>& x, Index row, Index output, Ahead ahead) {
  const Index groups = x.groups, strip = groups * kQuads * kLine;
  const uint8_t* weights = p.weights + output / kStrip * strip + output % kStrip * 4;
  const Rounded<Dots>* group = x.data + row * groups;
  Vec totals[Rows][kPanel] = {};
  for (Index g = 0; g < groups; ++g, group += Dots::kRows) {
    IntVec sums[Rows][kPanel];
#pragma GCC unroll 6
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < kPanel; ++v) sums[r][v] = repeat(group[r].start);
    }
#pragma GCC unroll 1
    for (int quad = 0; quad < kQuads; ++quad, weights += kLine, ahead.address += ahead.step) {
      Dots dots[kPanel];
#pragma GCC unroll 4
      for (int v = 0; v < kPanel; ++v) {
        const Index at = v * kLanes / kStrip * strip + v * kLanes % kStrip * 4;
        dots[v] = Dots(load<IntVec>(weights + at));
        if (v * kLanes % kStrip) continue;
        __builtin_prefetch(reinterpret_cast<const void*>(ahead.address + at), 0, 2);
      }
#pragma GCC unroll 6
      for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
        for (int v = 0; v < kPanel; ++v)
          sums[r][v] = dots[v].add(sums[r][v], group[r].codes + quad);
      }
    }
#pragma GCC unroll 6
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < kPanel; ++v) {
        totals[r][v] += __builtin_convertvector(sums[r][v], Vec) * group[r].step;
      }
    }
  }

  for (int v = 0; v < kPanel && output < p.outputs; ++v, output += kLanes) {
    const Index count = p.outputs - output;
    const Vec steps = load(p.steps + output, count);
    const Vec bias = p.bias ? load(p.bias + output, count) : Vec{};
    float* y = p.y + (x.first + row) * p.outputs + output;
    for (int r = 0; r < Rows; ++r) store(y + r * p.outputs, totals[r][v] * steps + bias, count);
  }
}

template <class Dots, int Rows = Dots::kRows, class... Arguments>
REGARD_INLINE void multiply_sized(Index rows, const Arguments&... arguments) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply_sized<Dots, Rows - 1>(rows, arguments...);
  }
  multiply_tile<Dots, Rows>(arguments...);
}

// A chunk by one tile of outputs. The panels share out the fetching of the next tile.
template <class Dots>
void multiply_chunk(const Product& p, const Chunk<Dots>& x, Index output) {
  const Index quads = x.groups * kQuads, next = divide_up(output + kTile, kStrip);
  Ahead ahead{reinterpret_cast<uintptr_t>(p.weights) + next * quads * kLine,
              divide_up(kLine, divide_up(x.rows, Dots::kRows))};
  for (Index row = 0; row < x.rows; row += Dots::kRows, ahead.address += ahead.step * quads) {
    multiply_sized<Dots>(x.rows - row, p, x, row, output, ahead);
  }
}

// A task is one chunk by a long run of blocks, because nothing fetches its first tile ahead.
template <class Dots>
bool run_with(const Product& p) {
  const Index weights = p.outputs * p.depth;
  Problem sizes{};
  sizes.threads = p.rows * weights > kWorthThreads ? p.threads : 1;
  sizes.parallel_for = p.parallel_for;
  sizes.queries = lesser(p.rows, kChunkRows), sizes.dim = p.depth;
  const Index chunks = divide_up(p.rows, kChunkRows), blocks = divide_up(p.outputs, kBlock);
  const Index shared = sizes.threads * divide_up(weights, sizes.threads * kTaskWeights);
  const Index runs = chunks >= 4 * sizes.threads ? 1 : lesser(blocks, shared);
  return share_out<Chunk<Dots>>(sizes, chunks * runs, [&](Chunk<Dots>& x, Index task) {
    const Index first = task / runs * kChunkRows, run = task % runs;
    x.hold(p, first, lesser(first + kChunkRows, p.rows));
    const Index last = lesser((run + 1) * blocks / runs * kBlock, p.outputs);
    for (Index output = run * blocks / runs * kBlock; output < last; output += kTile) {
      multiply_chunk(p, x, output);
    }
    return 0;
  }) >= 0;
}

bool run(const Product& p) {
  return p.direct && Direct::available() ? run_with<Direct>(p) : run_with<Widening>(p);
}

}  // namespace

REGARD_RUNNER(int8, Product);

}  // namespace regard::int8
