// What Python hands to the kernels. backends/native/library.py mirrors these two structures.
#pragma once

#include <cstdint>

namespace regard {

using Index = int64_t;

// A strided [batch, head, row, column] tensor. A stride of 0 broadcasts; null data means absent.
template <class T>
struct View {
  T* data;
  Index batch, head, row, column;
};

// The signature of PyTorch's torch_parallel_for, whose threads do all the work.
using ParallelFor = int32_t (*)(Index begin, Index end, Index grain,
                                void (*body)(Index, Index, void*), void* context);

struct Problem {
  Index batch, heads, kv_heads, queries, keys, dim, value_dim;
  Index causal;
  Index seed, drop_below;  // A weight is dropped when its 32-bit hash is below drop_below.
  double scale, keep_scale;
  Index threads;
  ParallelFor parallel_for;

  // Columns are contiguous in every view but `mask` and `bias`.
  View<const float> q, k, v;
  View<const float> vector;      // [-, head, -, dim]: makes the score vector . tanh(q + k).
  View<const int32_t> ranges;    // [batch, -, query, 2]: each query's keys, [first, last).
  View<const uint8_t> key_mask;  // [batch, -, -, key]
  View<const uint8_t> mask;
  View<const float> bias;
  View<float> out;
  // [batch, head, query, 2]: the row's largest score, and 1 / sum of exp(score - largest).
  // Their log-sum-exp alone would lose the sum whenever the scores are huge.
  View<float> stats;

  // The other forms of core/sight.py, core/terms.py and core/forms.py. Zeros mean none.
  Index span_count, stride, query_radius, key_radius;
  Index logistic;  // The weights are sigmoid(score + shift), and `stats` is 0, 1 or 0, 0.
  double cap, shift;
  View<const int32_t> spans;                           // [batch, head, query, 2 * span_count]
  View<const int64_t> query_positions, key_positions;  // [batch, -, token, -]
  View<const float> slopes;                            // [-, head, -, -]
  View<const float> by_query, by_key;                  // [batch, head, token, 2 * radius + 1]
  View<const double> of_query, of_key;                 // [batch, head, token, -]

  // Backward only. The keys are dealt into `splits` hands, which threads may play at once, so
  // dq, dvector and the terms' gradients have a copy for each hand, stacked along the batch axis.
  Index splits;
  View<const float> dout;
  View<float> dq, dk, dv, dbias, dvector;
  View<const float> dlse;  // [batch, head, query, -]: for the log of each row's sum.
  View<float> dby_query, dby_key;  // These four start as zeros.
  View<double> dof_query, dof_key;
};

// Returns the number of score tiles computed, or -1 if memory ran out.
using Kernel = Index (*)(const Problem&);

struct Kernels {
  Kernel forward, backward;
};

}  // namespace regard
