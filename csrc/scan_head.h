// One head's share of each tensor of a scan.
#pragma once

#include "scan_call.h"
#include "scan_squares.h"

namespace regard::scan {
namespace {

struct Head {
  const Call& call;
  Index batch, head;

  template <class T>
  Matrix<T> matrix(const View<T>& x, Index rows, Index columns) const {
    if (!x.data) return {};
    return {x.data + batch * x.batch + head * x.head, x.row, x.column, rows, columns};
  }
  template <class T>
  Matrix<T> like_keys(const View<T>& x) const { return matrix(x, call.time, call.dim); }
  template <class T>
  Matrix<T> like_values(const View<T>& x) const { return matrix(x, call.time, call.value_dim); }
  template <class T>
  Matrix<T> like_state(const View<T>& x) const { return matrix(x, call.dim, call.value_dim); }
  // A number for each token, as one row.
  template <class T>
  Matrix<T> like_beta(const View<T>& x) const { return matrix(x, call.time, 1).transposed(); }

  // The state before the first token of a span.
  Matrix<float> checkpoint(Index span) const {
    const Index first = span * call.dim;
    return matrix(call.checkpoints, first + call.dim, call.value_dim).rows_from(first, call.dim);
  }
};

// What the recurrence reads. Columns of v, like those of the state, are independent of each other,
// so a task may take only some.
struct Inputs {
  Matrix<const float> q, k, v, channel_g, head_g, beta;
  Matrix<const uint8_t> resets;
  float scale;

  Inputs(const Head& head, Index first_column, Index columns)
      : q(head.like_keys(head.call.q)),
        k(head.like_keys(head.call.k)),
        v(head.like_values(head.call.v).columns_from(first_column, columns)),
        channel_g(head.call.per_channel ? head.like_keys(head.call.g) : Matrix<const float>{}),
        head_g(head.call.per_channel ? Matrix<const float>{} : head.like_beta(head.call.g)),
        beta(head.like_beta(head.call.beta)),
        resets(head.like_beta(head.call.resets)),
        scale(static_cast<float>(head.call.scale)) {}

  void expect(Index first, Lookahead& ahead) const {
    v.expect(first, ahead), channel_g.expect(first, ahead);
    k.expect(first, ahead), q.expect(first, ahead);
  }

  // For the tokens from `first` on, the log-decay that all channels share. A reset is -infinity.
  Vec shared_log_decays(Index first) const {
    Vec g = head_g.read(0, first);
    const Index count = lesser<Index>(kLanes, resets.columns - first);
    for (Index i = 0; i < count; ++i) {
      if (resets.data[(first + i) * resets.column]) g[i] = -kInfinity;
    }
    return g;
  }
};

}  // namespace
}  // namespace regard::scan
