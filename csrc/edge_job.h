// What Python hands to the edge-list kernels. backends/native/edge_launch.py packs it.
#pragma once

#include "fused.h"

namespace regard::edges {
namespace {

// A tensor with a dense row for each node, in which its heads lie side by side.
template <class T>
struct Rows {
  T* data;  // Null means absent.
  Index batch_stride, node_stride;

  T* at(Index batch, Index node) const { return data + batch * batch_stride + node * node_stride; }
};

// A node's neighbours are nodes[starts[node]] up to nodes[starts[node + 1]].
struct List {
  const int64_t* starts;
  const int32_t* nodes;
};

enum Score : Index { kDot, kAdditive, kLeaky };

struct Job {
  fused::Threads threads;
  Index batch, heads, queries, keys, dim, value_dim;
  Score score;
  Index seed, drop_below;  // As in Problem.
  double factor;           // The scale of a dot product, or the slope of a leaky score.
  double keep_scale;
  List by_query;
  const float* vector;  // A row like those of q.
  Rows<const uint8_t> key_mask;
  Rows<const float> q, k, v;
  Rows<float> out;
  Rows<float> stats;  // Each head's largest score, then each one's 1 / sum of exp(score - largest).

  // Backward only.
  List by_key;
  float* dvector;  // Null if it is not wanted.
  Rows<const float> dout, dlse;
  Rows<float> notes;  // Working memory: a query's stats, then each head's dout . out - dlse.
  Rows<float> dq, dk, dv;
};

}  // namespace
}  // namespace regard::edges
