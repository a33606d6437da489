// The forward scan of one head: chunk by chunk, or the single step of decoding.
#pragma once

#include "scan_chunk.h"

namespace regard::scan {
namespace {

// Both workers take at most p.value_dim columns, from `column` on.
template <bool Delta>
class Forward {
 public:
  static constexpr Index kGrain = kLanes;

  Forward(const Problem& p, Scratch& scratch)
      : columns_(p.value_dim),
        state_(squares_in(p.dim), squares_in(p.value_dim), scratch),
        spare_(scratch.take<Square>(greater(state_.height, state_.width))) {
    chunk_.reserve(state_, scratch);
  }

  void operator()(const Head& head, Index column, const Results& results) {
    const auto mine = [&](auto matrix) { return matrix.columns_from(column, columns_); };
    const Inputs x(head, column, columns_);
    const Matrix<float> out = mine(head.like_values(results.out));
    state_.width = squares_in(lesser(columns_, head.call.value_dim - column));

    state_.read(mine(head.like_state(head.call.state)));
    for (Index first = 0; first < head.call.time; first += kChunk) {
      Lookahead ahead;
      x.expect(first + kChunk, ahead);
      out.expect(first, ahead);
      if (first % kSpan == 0) state_.write(mine(head.checkpoint(first / kSpan)));
      chunk_.prepare(x, first, spare_, ahead);
      chunk_.solve(x, first, state_, ahead);
      chunk_.read_out(state_, spare_, ahead);
      out.write(first, spare_);
      chunk_.advance(state_, ahead);
    }
    state_.write(mine(head.like_state(results.last)));
  }

 private:
  const Index columns_;
  Grid state_;
  Square* const spare_;
  Chunk<Delta> chunk_;
};

// One token, by the definition. It reads the caller's state in place, whose rows must be dense.
template <bool Delta>
class Step {
 public:
  // The compiler may fuse other products in a narrower step, so only the last columns take one.
  static constexpr Index kGrain = 4 * kLanes;

  Step(const Problem& p, Scratch& scratch)
      : dim_(p.dim),
        columns_(p.value_dim),
        q_(scratch.take(whole_vectors(dim_))),
        k_(scratch.take(whole_vectors(dim_))),
        a_(scratch.take(whole_vectors(dim_))) {}

  void operator()(const Head& head, Index column, const Results& results) {
    const Inputs x(head, 0, head.call.value_dim);
    const float shared = x.shared_log_decays(0)[0];
    for (Index c = 0; c < dim_; c += kLanes) {
      store(q_ + c, x.scale * x.q.read(0, c));
      store(k_ + c, x.k.read(0, c));
      store(a_ + c, exp(shared + x.channel_g.read(0, c)));
    }
    const Matrix<const float> state = head.like_state(head.call.state);
    const Matrix<float> out = head.like_values(results.out), last = head.like_state(results.last);
    const Index end = lesser(column + columns_, head.call.value_dim);
    for (; column + kGrain <= end; column += kGrain) step<4>(x, state, out, last, column);
    for (; column + 2 * kLanes <= end; column += 2 * kLanes) step<2>(x, state, out, last, column);
    for (; column < end; column += kLanes) step<1>(x, state, out, last, column);
  }

 private:
  // Only a single vector may be partial.
  template <int Vectors>
  REGARD_APART void step(const Inputs& x, Matrix<const float> state, const Matrix<float>& out,
                         Matrix<float> last, Index column) const {
    const Index count = Vectors > 1 ? kLanes : lesser<Index>(kLanes, state.columns - column);
    const auto old = [&](Index c, int n) {
      return load_first(state.data + c * state.row + column + n * kLanes, count);
    };
    Vec u[Vectors], o[Vectors] = {};
    REGARD_UP_TO(n, Vectors) u[n] = x.v.read(0, column + n * kLanes);
    if (Delta) {
      Vec held[Vectors] = {};
      for (Index c = 0; c < dim_; ++c) {
        REGARD_UP_TO(n, Vectors) held[n] += a_[c] * k_[c] * old(c, n);
      }
      REGARD_UP_TO(n, Vectors) u[n] = *x.beta.data * (u[n] - held[n]);
    }
    for (Index c = 0; c < dim_; ++c) {
      const float q = q_[c], k = k_[c], a = a_[c];
      REGARD_UP_TO(n, Vectors) {
        const Vec s = a * old(c, n) + k * u[n];
        store_first(last.data + c * last.row + column + n * kLanes, s, count);
        o[n] += q * s;
      }
    }
    REGARD_UP_TO(n, Vectors) out.write(0, column + n * kLanes, o[n]);
  }

  const Index dim_, columns_;
  float *const q_, *const k_, *const a_;
};

}  // namespace
}  // namespace regard::scan
