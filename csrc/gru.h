// What the two passes of a GRU share. backends/gru.py has the definition, and packs the job.
//
// The rows of a batch never meet, so a task takes a few of them through every step, and threads
// wait for each other only at the end. A row's sums do not depend on which rows are beside it.
#pragma once

#include "fused.h"
#include "matrix.h"

namespace regard::fused {
namespace {

// Without attention `query_dim` and `value_dim` are 0, and the tensors that it needs are absent.
struct Gru {
  Threads threads;
  Index batch, time, dim, key_count, query_dim, value_dim;
  Rows<const float> inputs, first, weight, bias;
  Rows<const float> query_weight, context_weight, keys, values, vector;
  Rows<const bool> key_mask;
  Rows<float> states, contexts, weights;
  Rows<float> kept;  // For backward: the three gates, the state's share of the third, the query.
  Rows<const float> dstates, dcontexts;
  Rows<float> dinputs;
  Rows<float> dmapped;  // Of the state's maps: its shares of the three gates, and the query.
  Rows<float> dfirst, dkeys, dvalues, dvector;  // `dvector` has a row for each of the batch.

  bool attends() const { return bool(keys); }
  bool sees(Index row, Index key) const { return !key_mask || key_mask.at(row)[key]; }
  const float* before(Index row, Index t) const {
    return t ? states.at(row, t - 1) : first.at(row);
  }
  Index work() const { return batch * time * dim; }
};

// A copy of a [depth, width] matrix, in which each tile of columns is contiguous. Every step reads
// all of it, so the copy soon pays.
class Packed {
 public:
  // The matrix is `from`, or with `transposed` its transpose.
  Packed(Rows<const float> from, Index depth, Index width, bool transposed, Scratch& scratch)
      : from_(from), depth_(depth), width_(width), transposed_(transposed),
        data_(scratch.take(tiles() * tile_size())) {}

  Index tiles() const { return divide_up(width_, kTile); }
  Index size() const { return depth_ * width_; }

  void fill(Index tile) const {
    const Index first = tile * kTile, columns = lesser(kTile, width_ - first);
    float* const to = data_ + tile * tile_size();
    if (transposed_) return rows_to_lanes(from_.at(first), from_.strides[0], columns, depth_, to);
    for (Index d = 0; d < depth_; ++d) {
      each_vector(columns, [&](Index c, Index lanes) REGARD_INLINED {
        store(to + d * kTile + c, load(from_.at(d) + first + c, lanes));
      });
    }
  }

  // y[rows, width] = x[rows, depth] times the matrix, or += with `add`.
  void apply(const float* x, Index stride, Lanes y, Index rows, bool add = false) const {
    for (Index tile = 0; tile < tiles(); ++tile) {
      const Index columns = whole_vectors(lesser(kTile, width_ - tile * kTile));
      for (Index d = 0; d < depth_; d += kDepth) {
        multiply({x + d, stride, 1}, {data_ + tile * tile_size() + d * kTile, kTile},
                 {y.data + tile * kTile, y.row}, rows, lesser(kDepth, depth_ - d), columns,
                 add || d);
      }
    }
  }

 private:
  static constexpr Index kDepth = 256;  // So much of a tile stays near while the rows pass it.

  Index tile_size() const { return whole_vectors(depth_) * kTile; }

  Rows<const float> from_;
  Index depth_, width_;
  bool transposed_;
  float* data_;
};

// Forward multiplies by the transposes of the weights, and backward by the weights.
struct GruMaps {
  Scratch scratch;
  Packed gates, query, context;

  GruMaps(const Gru& job, bool forward)
      : gates(packed(job.weight, 3 * job.dim, job.dim, forward)),
        query(packed(job.query_weight, job.query_dim, job.dim, forward)),
        context(packed(job.context_weight, 3 * job.dim, job.value_dim, forward)) {}

  bool fill(const Threads& threads) const {
    const Index second = gates.tiles(), third = second + query.tiles();
    const auto play = [&](Index tile, void*) {
      if (tile < second) return gates.fill(tile);
      if (tile < third) return query.fill(tile - second);
      context.fill(tile - third);
    };
    return !scratch.failed && share(threads, gates.size() / 4, third + context.tiles(), 0, play);
  }

 private:
  Packed packed(Rows<const float> from, Index outputs, Index inputs, bool forward) {
    if (!from) outputs = inputs = 0;
    return {from, forward ? inputs : outputs, forward ? outputs : inputs, forward, scratch};
  }
};

// Calls play(first, rows, memory) for even blocks of the batch. Each row has `floats` of memory.
template <class Play>
bool each_block(const Gru& job, Index floats, Play play) {
  // Enough to use each weight often, and few enough that their keys stay in the second-level cache.
  constexpr Index kMostRows = 36;
  const Index threads = job.threads.count;
  const Index blocks = lesser(job.batch, threads * divide_up(job.batch, threads * kMostRows));
  const Index bytes = kMostRows * floats * sizeof(float);
  return share(job.threads, job.work() * job.dim / 8, blocks, bytes, [&](Index n, void* memory) {
    const Index first = job.batch * n / blocks;
    play(first, job.batch * (n + 1) / blocks - first, static_cast<float*>(memory));
  });
}

}  // namespace
}  // namespace regard::fused
