// The backward scan of one head, in the terms of scan_chunk.h. dx is the gradient of x.
//
// Spans go from last to first. The chunks of each are computed again from its checkpoint and kept
// in the cache, and then undone in reverse, carrying dS, the gradient of the state after a chunk:
//
//   du_j = dS'(D(j, L) * k_j) + sum over i >= j of A(i, j) do_i - sum over i > j of M(i, j) dv_i
//   dv_j = beta_j du_j      dbeta_j = du_j . e_j
//   dA(i, j) = do_i . u_j      dM(i, j) = -dv_i . u_j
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
        state_(height_, width_, scratch),
        dstate_(height_, width_, scratch),
        spare_(scratch.take<Square>(greater(height_, width_))),
        dout_(scratch.take<Square>(width_)),
        dv_(scratch.take<Square>(width_)),
        dreads_(scratch.take<Square>(height_)),
        derases_(scratch.take<Square>(height_)),
        dwrites_(scratch.take<Square>(height_)) {
    const Index count = divide_up(lesser(kSpan, p.queries), kChunk);
    chunks_ = scratch.take<Chunk<Delta>>(count);
    for (Index c = 0; chunks_ && c < count; ++c) {
      chunks_[c].reserve(state_, scratch);
      states_t_[c] = Grid(width_, height_, scratch);
    }
  }

  void operator()(const Head& head, const Gradients& gradients) {
    const Index time = head.call.time;
    const Inputs x(head, 0, head.call.value_dim);
    const Targets d(head, gradients);
    dstate_.read(head.like_state(gradients.last));
    for (Index span = divide_up(time, kSpan) - 1; span >= 0; --span) {
      const Index start = span * kSpan, count = divide_up(lesser(kSpan, time - start), kChunk);
      state_.read(head.checkpoint(span));
      for (Index c = 0; c < count; ++c) {
        const Index first = start + c * kChunk;
        const bool last = c + 1 == count;
        ahead_.restart();
        if (last) d.expect(first, ahead_);
        if (!last) x.expect(first + kChunk, ahead_);
        chunks_[c].prepare(x, first, spare_, ahead_);
        chunks_[c].solve(x, first, state_, ahead_);
        states_t_[c].transpose_from(state_);
        if (!last) chunks_[c].advance(state_, ahead_);
      }
      for (Index c = count - 1; c >= 0; --c) {
        const Index first = start + c * kChunk;
        ahead_.restart();
        if (c) d.expect(first - kChunk, ahead_);
        if (!c && span) x.expect(first - kSpan, ahead_);
        undo(chunks_[c], states_t_[c], d, first);
      }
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

    void expect(Index first, Lookahead& ahead) const {
      channel_g.expect(first, ahead), k.expect(first, ahead), q.expect(first, ahead);
      v.expect(first, ahead), out.expect(first, ahead);
    }
  };

  // The name x_t is for the transpose of x. The state is no longer needed, and lends its memory.
  REGARD_APART void undo(const Chunk<Delta>& chunk, const Grid& state_t, const Targets& d,
                         Index first) {
    d.out.read(first, dout_, width_);
    undo_solve(chunk, spare_);
    d.v.write(first, dv_);
    if (Delta) d.beta.write(0, first, dot_rows(spare_, chunk.e));

    const Grid u_t(width_, 1, spare_), dstate_t(width_, height_, state_.squares);
    u_t.transpose_from(Grid(1, width_, chunk.u));
    multiply(dout_, u_t, &dA_);
    if (Delta) multiply(dv_, u_t, &minus_dM_);
    multiply(dout_, state_t, dreads_);
    if (Delta) multiply(dv_, state_t, derases_);
    dstate_t.transpose_from(dstate_);
    multiply(chunk.u, dstate_t, dwrites_);
    undo_advance(chunk);

    Square dg;  // Its rows are yet to be summed.
    zero(dg);
    for (Index b = 0; b < height_; ++b) {
      const Vec dkept = d.channel_g || d.head_g ? dot_columns(state_t, dstate_t, b) : Vec{};
      undo_readers(chunk.channels[b], dreads_[b], derases_[b]);
      undo_writers(chunk.channels[b], dwrites_[b], dkept, d.scale);
      d.q.write(first, b * kLanes, dq_);
      d.k.write(first, b * kLanes, dk_);
      if (d.channel_g) d.channel_g.write(first, b * kLanes, dg_);
      if (d.head_g) REGARD_EACH(i) dg[i] += dg_[i];
    }
    if (d.head_g) d.head_g.write(0, first, sum_rows(dg));
  }

  // Finds du and dv.
  void undo_solve(const Chunk<Delta>& chunk, Square* du) {
    for_tiles<true>(width_, REGARD_TILE(tile) {
      tile.zero();
      for (Index b = 0; b < height_; ++b) {
        ahead_.fetch(1);
        tile.add(plain(chunk.channels[b].writes), dstate_[b]);
      }
      tile.template add_triangle<false>(transposed(chunk.A), dout_);
      if (!Delta) return tile.store(dv_);
      tile.template substitute<false>(transposed(chunk.minus_M), chunk.beta, du, dv_);
    });
  }

  // to = x y, where x and `to` are rows of squares.
  void multiply(const Square* x, const Grid& y, Square* to) {
    for_tiles(y.width, REGARD_TILE(tile) {
      tile.zero();
      for (Index n = 0; n < y.height; ++n) {
        ahead_.fetch(1);
        tile.add(plain(x[n]), y[n]);
      }
      tile.store(to);
    });
  }

  void undo_advance(const Chunk<Delta>& chunk) {
    for (Index b = 0; b < height_; ++b) {
      const Channels& channels = chunk.channels[b];
      for_tiles(width_, REGARD_TILE(tile) {
        ahead_.fetch(1);
        tile.load(dstate_[b]);
        tile.scale(channels.kept);
        tile.add(transposed(channels.reads), dout_);
        if (Delta) tile.add(transposed(channels.erases), dv_);
        tile.store(dstate_[b]);
      });
    }
  }

  // Lane i is the dot product of row i of x with row i of y.
  Vec dot_rows(const Square* x, const Square* y) const {
    Square sum;
    zero(sum);
    for (Index n = 0; n < width_; ++n) REGARD_EACH(i) sum[i] += x[n][i] * y[n][i];
    return sum_rows(sum);
  }

  // The same for the columns of one column of squares.
  static Vec dot_columns(const Grid& x, const Grid& y, Index b) {
    Vec sum[4] = {};
    for (Index n = 0; n < x.height; ++n) REGARD_EACH(i) sum[i % 4] += x[n][b][i] * y[n][b][i];
    return sum[0] + sum[1] + sum[2] + sum[3];
  }

  // The part of dq_i and dk_i that comes of reading the state and the tokens j < i.
  REGARD_APART void undo_readers(const Channels& c, const Square& dreads, const Square& derases) {
    Square keys;  // D(j, i) * k_j
    Vec since_start = splat(1.f);
    REGARD_EACH(i) {
      const Vec a = c.a[i];
      since_start *= a;
      Vec dq = since_start * dreads[i], dk = Delta ? -since_start * derases[i] : Vec{};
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
  // g_t scales each term that is written before t and read at t or later, so dg_t is the sum of
  // those terms: dg_(t+1), plus what t reads, less what t wrote. The sum starts afresh in each
  // chunk, and wherever a is 0, so that no rounding error crosses a reset.
  REGARD_APART void undo_writers(const Channels& c, const Square& dwrites, Vec dkept, float scale) {
    Square dkeys;
    copy(dkeys, dwrites);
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
  const Grid state_, dstate_;
  Square *const spare_, *const dout_, *const dv_, *const dreads_, *const derases_, *const dwrites_;
  Chunk<Delta>* chunks_;
  Grid states_t_[kSpan / kChunk];  // The transpose of the state before each chunk of the span.
  Lookahead ahead_;

  Square dA_, minus_dM_;
  Square dq_, dk_, dg_;  // For one square of channels.
};

}  // namespace
}  // namespace regard::scan
