// The forward scan of one head: chunk by chunk, or the single step of decoding.
#pragma once

#include "scan_chunk.h"

namespace regard::scan {
namespace {

// Both workers take at most p.value_dim columns, from `column` on.
template <bool Delta>
class Forward {
 public:
  Forward(const Problem& p, Scratch& scratch)
      : columns_(p.value_dim), state_(p, scratch), spare_(scratch.take<Square>(state_.height)) {
    chunk_.reserve(p, scratch);
  }

  void operator()(const Head& head, Index column, const Results& results) {
    const auto mine = [&](auto matrix) { return matrix.columns_from(column, columns_); };
    const Inputs x(head, column, columns_);
    const Matrix<float> out = mine(head.like_values(results.out));
    const Index width = squares_in(lesser(columns_, head.call.value_dim - column));

    state_.read(mine(head.like_state(head.call.state)), width);
    for (Index first = 0; first < head.call.time; first += kChunk) {
      if (first % kSpan == 0) state_.write(mine(head.checkpoint(first / kSpan)));
      chunk_.prepare(x, first, spare_);
      for (Index n = 0; n < width; ++n) {
        Square o;
        chunk_.solve(x, first, state_, n);
        chunk_.read_out(state_, n, o);
        out.write(first, n * kLanes, o);
        chunk_.advance(state_, n, state_);
      }
    }
    state_.write(mine(head.like_state(results.last)));
  }

 private:
  const Index columns_;
  const State state_;
  Square* const spare_;
  Chunk<Delta> chunk_;
};

// One token, by the definition. It reads the caller's state in place.
template <bool Delta>
class Step {
 public:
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
    const Index end = lesser(column + columns_, head.call.value_dim);
    for (; column + 4 * kLanes <= end; column += 4 * kLanes) step<4>(head, x, column, results);
    for (; column + 2 * kLanes <= end; column += 2 * kLanes) step<2>(head, x, column, results);
    for (; column < end; column += kLanes) step<1>(head, x, column, results);
  }

 private:
  template <int Vectors>
  void step(const Head& head, const Inputs& x, Index column, const Results& results) const {
    const Matrix<const float> state = head.like_state(head.call.state);
    const Matrix<float> last = head.like_state(results.last);
    Vec u[Vectors], o[Vectors] = {};
    const auto each = [&](auto body) __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int n = 0; n < Vectors; ++n) body(n, column + n * kLanes);
    };

    each([&](int n, Index at) { u[n] = x.v.read(0, at); });
    if (Delta) {
      for (Index c = 0; c < dim_; ++c) {
        const float key = a_[c] * k_[c];
        each([&](int n, Index at) { u[n] -= key * state.read(c, at); });
      }
      each([&](int n, Index) { u[n] *= *x.beta.data; });
    }
    for (Index c = 0; c < dim_; ++c) {
      const float q = q_[c], k = k_[c], a = a_[c];
      each([&](int n, Index at) {
        const Vec s = a * state.read(c, at) + k * u[n];
        last.write(c, at, s);
        o[n] += q * s;
      });
    }
    each([&](int n, Index at) { head.like_values(results.out).write(0, at, o[n]); });
  }

  const Index dim_, columns_;
  float *const q_, *const k_, *const a_;
};

}  // namespace
}  // namespace regard::scan
