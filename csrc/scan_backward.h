// The backward scan of one head, in the terms of scan_chunk.h. dx is the gradient of x.
//
// Spans go from last to first. The chunks of each are computed again from its checkpoint and kept
// in the cache, and then undone in reverse, carrying dS, the gradient of the state after a chunk:
//
//   du_j = dS'(D(j, L) * k_j) + sum over i >= j of A(i, j) do_i - sum over i > j of M(i, j) dv_i
//   dv_j = beta_j du_j      dbeta_j = du_j . e_j      dA(i, j) = do_i . u_j      dM(i, j) = -dv_i . u_j
//   earlier dS = diag(D(-1, L)) dS + sum over i of (D(-1, i) * q_i) do_i' - (D(-1, i) * k_i) dv_i'
#pragma once

#include "scan_chunk.h"

namespace regard::scan {
namespace {

template <bool Delta>
class Backward {
 public:
  Backward(const Problem& p, Scratch& scratch)
      : height_(squares_in(p.dim)),
        width_(squares_in(p.value_dim)),
        dstate_(p, scratch),
        spare_(scratch.take<Square>(height_)),
        columns_(scratch.take<Columns>(width_)) {
    const Index count = divide_up(lesser(kSpan, p.queries), kChunk);
    chunks_ = scratch.take<Chunk<Delta>>(count);
    for (Index c = 0; chunks_ && c < count; ++c) {
      chunks_[c].reserve(p, scratch);
      states_[c] = State(p, scratch);
    }
  }

  void operator()(const Head& head, const Gradients& gradients) {
    const Index time = head.call.time;
    const Inputs x(head, 0, head.call.value_dim);
    const Targets d(head, gradients);
    dstate_.read(head.like_state(gradients.last), width_);
    for (Index span = divide_up(time, kSpan) - 1; span >= 0; --span) {
      const Index first = span * kSpan, count = divide_up(lesser(kSpan, time - first), kChunk);
      states_[0].read(head.checkpoint(span), width_);
      for (Index c = 0; c < count; ++c) {
        chunks_[c].prepare(x, first + c * kChunk, spare_);
        for (Index n = 0; n < width_; ++n) {
          chunks_[c].solve(x, first + c * kChunk, states_[c], n);
          if (c + 1 < count) chunks_[c].advance(states_[c], n, states_[c + 1]);
        }
      }
      for (Index c = count - 1; c >= 0; --c) undo(chunks_[c], states_[c], d, first + c * kChunk);
    }
    dstate_.write(head.like_state(gradients.state));
  }

 private:
  struct Targets {
    Matrix<const float> out;
    Matrix<float> q, k, v, channel_g, head_g, beta;
    float scale;

    Targets(const Head& head, const Gradients& d)
        : out(head.like_values(d.out)),
          q(head.like_keys(d.q)),
          k(head.like_keys(d.k)),
          v(head.like_values(d.v)),
          channel_g(head.call.per_channel ? head.like_keys(d.g) : Matrix<float>{}),
          head_g(head.call.per_channel ? Matrix<float>{} : head.like_beta(d.g)),
          beta(head.like_beta(d.beta)),
          scale(static_cast<float>(head.call.scale)) {}
  };

  // One square of value columns. The transposes have a token in each lane.
  struct Columns {
    Square dout, dv;
    Square dout_t, dv_t, u_t;
  };

  void undo(const Chunk<Delta>& chunk, const State& state, const Targets& d, Index first) {
    Square dbeta, dg;  // Their rows are yet to be summed.
    zero(dbeta), zero(dg);
    for (Index n = 0; n < width_; ++n) {
      Columns& column = columns_[n];
      d.out.read(first, n * kLanes, column.dout);
      undo_solve(chunk, n, dbeta);
      d.v.write(first, n * kLanes, column.dv);
      transpose_to(column.u_t, chunk.values[n].u);
      transpose_to(column.dout_t, column.dout);
      if (Delta) transpose_to(column.dv_t, column.dv);
    }
    if (Delta) d.beta.write(0, first, sum_rows(dbeta));
    times_u(dA_, &Columns::dout);
    if (Delta) times_u(minus_dM_, &Columns::dv);

    for (Index b = 0; b < height_; ++b) {
      const Channels& channels = chunk.channels[b];
      through(dreads_, state, b, &Columns::dout_t);
      if (Delta) through(derases_, state, b, &Columns::dv_t);
      through(dwrites_, dstate_, b, &Columns::u_t);
      const Vec dkept = d.channel_g || d.head_g ? row_products(state, dstate_, b) : Vec{};
      undo_advance(channels, b);

      undo_readers(channels);
      undo_writers(channels, dkept, d.scale);
      d.q.write(first, b * kLanes, dq_);
      d.k.write(first, b * kLanes, dk_);
      if (d.channel_g) d.channel_g.write(first, b * kLanes, dg_);
      if (d.head_g) REGARD_EACH(i) dg[i] += dg_[i];
    }
    if (d.head_g) d.head_g.write(0, first, sum_rows(dg));
  }

  // Finds dv, and adds to dbeta.
  void undo_solve(const Chunk<Delta>& chunk, Index n, Square& dbeta) {
    Columns& column = columns_[n];
    Square du;
    zero(du);
    for (Index b = 0; b < height_; ++b) add_product(du, chunk.channels[b].writes, dstate_(b, n));
    REGARD_EACH_REVERSED(i) {
      const Vec dout = column.dout[i];
      REGARD_EACH_REVERSED(j) if (j <= i) du[j] += chunk.A(i, j) * dout;
      const Vec dv = Delta ? chunk.beta[i] * du[i] : du[i];
      column.dv[i] = dv;
      if (!Delta) continue;
      dbeta[i] += du[i] * chunk.values[n].e[i];
      REGARD_EACH_REVERSED(j) if (j < i) du[j] -= chunk.M(i, j) * dv;
    }
  }

  // to(i, j) = x_i . u_j
  void times_u(Square& to, Square Columns::*x) const {
    Square sum;
    zero(sum);
    for (Index n = 0; n < width_; ++n) add_product(sum, columns_[n].*x, columns_[n].u_t);
    copy(to, sum);
  }

  // Row i of `to` is one square of the channels of state x_i.
  void through(Square& to, const State& state, Index b, Square Columns::*x_t) const {
    Square sum;
    zero(sum);
    for (Index n = 0; n < width_; ++n) add_product(sum, state(b, n), columns_[n].*x_t);
    transpose(sum.rows);
    copy(to, sum);
  }

  // For one square of channels, the dot product of each row of x with that row of y.
  Vec row_products(const State& x, const State& y, Index b) const {
    Square sum;
    zero(sum);
    for (Index n = 0; n < width_; ++n) {
      REGARD_EACH(c) sum[c] += x(b, n)[c] * y(b, n)[c];
    }
    return sum_rows(sum);
  }

  void undo_advance(const Channels& channels, Index b) {
    for (Index n = 0; n < width_; ++n) {
      Square ds;
      REGARD_EACH(c) ds[c] = channels.kept[c] * dstate_(b, n)[c];
      add_transposed_product(ds, channels.reads, columns_[n].dout);
      if (Delta) add_transposed_product(ds, channels.erases, columns_[n].dv);
      copy(dstate_(b, n), ds);
    }
  }

  // The part of dq_i and dk_i that comes of reading the state and the tokens j < i.
  void undo_readers(const Channels& c) {
    Square keys;  // D(j, i) * k_j
    Vec since_start = splat(1.f);
    REGARD_EACH(i) {
      const Vec a = c.a[i];
      since_start *= a;
      Vec dq = since_start * dreads_[i], dk = Delta ? -since_start * derases_[i] : Vec{};
      REGARD_EACH(j) {
        if (j >= i) continue;
        keys[j] *= a;
        dq += dA_(i, j) * keys[j];
        if (Delta) dk -= minus_dM_(i, j) * keys[j];
      }
      dq_[i] = dq, dk_[i] = dk, keys[i] = c.k[i];
    }
  }

  // Adds the part of dk_j that comes of being read by the tokens i > j and the next state, and the
  // part of both that comes of a token reading itself.
  //
  // g_t scales each term that is written before t and read at t or later, so dg_t is the sum of those
  // terms: dg_(t+1), plus what t reads, less what t wrote. The sum starts afresh in each chunk, and
  // wherever a is 0, so that no rounding error crosses a reset.
  void undo_writers(const Channels& c, Vec dkept, float scale) {
    Square dkeys;
    copy(dkeys, dwrites_);
    Vec dg = c.kept * dkept;
    REGARD_EACH(j) dg += c.writes[j] * dkeys[j];
    REGARD_EACH_REVERSED(i) {
      const Vec q = c.q[i], k = c.k[i], a = c.a[i];
      dg += q * dq_[i] + k * (dk_[i] - dkeys[i]);
      dg_[i] = dg = a == 0.f ? Vec{} : dg;
      dq_[i] = scale * (dq_[i] + dA_(i, i) * k);
      dk_[i] += dkeys[i] + dA_(i, i) * q;
      const Vec decayed_q = a * q, decayed_k = a * k;
      REGARD_EACH_REVERSED(j) {
        if (j >= i) continue;
        dkeys[j] = a * dkeys[j] + dA_(i, j) * decayed_q;
        if (Delta) dkeys[j] -= minus_dM_(i, j) * decayed_k;
      }
    }
  }

  const Index height_, width_;
  const State dstate_;
  Square* const spare_;
  Columns* const columns_;
  Chunk<Delta>* chunks_;
  State states_[kSpan / kChunk];  // Before each chunk of the span.

  Square dA_, minus_dM_;
  Square dreads_, derases_, dwrites_, dq_, dk_, dg_;  // For one square of channels.
};

}  // namespace
}  // namespace regard::scan
