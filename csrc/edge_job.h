// What Python hands to the edge-list kernels. backends/native/edge_launch.py packs it.
#pragma once

#include "fused.h"

namespace regard::edges {
namespace {

using fused::Rows;  // Here, [batch, head, node, column].

// For each node, its neighbours are nodes[starts[node]] up to nodes[starts[node + 1]].
struct List {
  const int64_t* starts;
  const int32_t* nodes;
};

enum Score : Index { kDot, kAdditive, kLeaky };

struct Job {
  fused::Threads threads;
  Index batch, heads, kv_heads, queries, keys, dim, value_dim;
  Score score;
  Index seed, drop_below;  // As in Problem.
  double factor;           // The scale of a dot product, or the slope of a leaky score.
  double keep_scale;
  List by_query;
  Rows<const float> q, k, v;
  Rows<const float> vector;      // [-, head, -, dim]
  Rows<const uint8_t> key_mask;  // [batch, -, key, -]
  Rows<float> out, stats;        // As in Problem.

  // Backward only.
  List by_key;
  Rows<const float> dout, dlse;
  Rows<float> baseline;  // [batch, head, query, -]: working memory for dout . out - dlse.
  Rows<float> dq, dk, dv;
  float* dvector;  // [head, dim], if it is wanted.
};

}  // namespace
}  // namespace regard::edges
