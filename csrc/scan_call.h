// What Python hands to the scan kernels. backends/native/scan_launch.py packs these structures.
//
// For each token in turn, with a = exp(g), or a = 0 at a reset:
//
//   S = diag(a) S,   u = beta (v - S'k), or v without beta,   S += k u',   o = scale S'q.
#pragma once

#include "problem.h"

namespace regard::scan {

// Forward keeps the state once in this many tokens, and backward computes those between again.
constexpr Index kSpan = 128;

// Any view may have any strides.
struct Call {
  double scale;
  Index batch, heads, time, dim, value_dim;
  Index per_channel;  // Else g has one column.
  Index threads;
  ParallelFor parallel_for;

  View<const float> q, k, v, g;
  View<const float> beta;      // [batch, head, time, -]
  View<const float> state;     // [batch, head, dim, value_dim]. Absent, it is zeros.
  View<const uint8_t> resets;  // [batch, -, time, -]
  View<float> checkpoints;     // [batch, head, spans * dim, value_dim]. Forward may have none.
};

struct Results {
  View<float> out, last;
};

// `last` may be absent, and so is each gradient whose input is.
struct Gradients {
  View<const float> out, last;
  View<float> q, k, v, g, beta, state;
};

// Each returns false if memory ran out.
struct Scanner {
  Index call_size, span;  // Let Python refuse a library that was built from other sources.
  bool (*forward)(const Call&, const Results&);
  bool (*backward)(const Call&, const Gradients&);
};

}  // namespace regard::scan
