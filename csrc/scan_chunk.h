// The recurrence over one chunk, which has as many tokens as a vector has lanes.
//
// Let S be the state before the chunk, and D(j, i) = a_(j+1) ... a_i the decay of each channel from
// token j to token i. Token -1 stands for S and token L is the last. With * for each channel:
//
//   A(i, j) = q_i . (D(j, i) * k_j)      M(i, j) = k_i . (D(j, i) * k_j)
//   e_i = v_i - S'(D(-1, i) * k_i) - sum over j < i of M(i, j) u_j,      u_i = beta_i e_i
//   o_i = S'(D(-1, i) * q_i) + sum over j <= i of A(i, j) u_j
//   next S = diag(D(-1, L)) S + sum over j of (D(j, L) * k_j) u_j'
//
// Yang et al. (2024), arXiv:2406.06484, section 3, with the decay of Kimi Linear, arXiv:2510.26692.
// Each D is a running product of numbers in [0, 1] and nothing is divided, so no decay is too steep.
// The tokens that fill the last chunk have a = 1 and k = 0, and change nothing.
#pragma once

#include "scan_head.h"
#include "workers.h"

namespace regard::scan {
namespace {

constexpr Index kChunk = kLanes;

// A state or its gradient. Rows are channels, and each column of squares is contiguous.
struct State {
  Square* squares;
  Index height;

  State() = default;
  State(const Problem& p, Scratch& scratch)
      : squares(scratch.take<Square>(squares_in(p.dim) * squares_in(p.value_dim))),
        height(squares_in(p.dim)) {}

  REGARD_INLINE Square& operator()(Index b, Index n) const { return squares[n * height + b]; }

  template <class T>
  void read(const Matrix<T>& from, Index width) const {
    for (Index b = 0; b < height; ++b) {
      for (Index n = 0; n < width; ++n) from.read(b * kLanes, n * kLanes, (*this)(b, n));
    }
  }

  void write(const Matrix<float>& to) const {
    for (Index b = 0; b < squares_in(to.rows); ++b) {
      for (Index n = 0; n < squares_in(to.columns); ++n) {
        to.write(b * kLanes, n * kLanes, (*this)(b, n));
      }
    }
  }
};

// One square of a chunk's channels. Rows are tokens.
struct Channels {
  Square q, k, a;  // q is scaled.
  Square reads;    // D(-1, i) * q_i
  Square erases;   // -D(-1, i) * k_i
  Square writes;   // D(j, L) * k_j
  Vec kept;        // D(-1, L)
};

// One square of a chunk's value columns. Rows are tokens.
struct Values {
  Square u, e;
};

// Throughout, b counts squares of channels and n squares of value columns.
template <bool Delta>
struct Chunk {
  Square A, M;  // Above the diagonal they hold numbers that are never read.
  float beta[kChunk];
  Channels* channels;
  Values* values;
  Index height;

  void reserve(const Problem& p, Scratch& scratch) {
    height = squares_in(p.dim);
    channels = scratch.take<Channels>(height);
    values = scratch.take<Values>(squares_in(p.value_dim));
  }

  // All that does not depend on v or the state. `spare` has room for `height` squares.
  void prepare(const Inputs& x, Index first, Square* spare) {
    const Vec shared = x.shared_log_decays(first);
    for (Index b = 0; b < height; ++b) {
      Channels& c = channels[b];
      x.q.read(first, b * kLanes, c.q);
      x.k.read(first, b * kLanes, c.k);
      if (x.channel_g) x.channel_g.read(first, b * kLanes, c.a);
      find_decays(c, shared, bool(x.channel_g));
      apply_decays(c, x.scale);
      transpose_to(spare[b], c.k);
    }
    if (Delta) store(beta, x.beta.read(0, first));
    pair_tokens(spare);
  }

  // Finds u.
  void solve(const Inputs& x, Index first, const State& state, Index n) {
    Values& v = values[n];
    x.v.read(first, n * kLanes, v.u);
    if (!Delta) return;
    Square e;
    copy(e, v.u);
    for (Index b = 0; b < height; ++b) add_product(e, channels[b].erases, state(b, n));
    REGARD_EACH(j) {
      const Vec u = beta[j] * e[j];
      v.e[j] = e[j], v.u[j] = u;
      REGARD_EACH(i) if (j < i) e[i] -= M(i, j) * u;
    }
  }

  void read_out(const State& state, Index n, Square& out) const {
    Square o;
    zero(o);
    for (Index b = 0; b < height; ++b) add_product(o, channels[b].reads, state(b, n));
    REGARD_EACH(j) {
      const Vec u = values[n].u[j];
      REGARD_EACH(i) if (j <= i) o[i] += A(i, j) * u;
    }
    copy(out, o);
  }

  // `next` may be `state` itself.
  void advance(const State& state, Index n, const State& next) const {
    for (Index b = 0; b < height; ++b) {
      Square s;
      REGARD_EACH(c) s[c] = channels[b].kept[c] * state(b, n)[c];
      add_transposed_product(s, channels[b].writes, values[n].u);
      copy(next(b, n), s);
    }
  }

 private:
  // `kept` is applied again and again, so it comes from the sum of g and is rounded only once.
  static void find_decays(Channels& c, Vec shared, bool per_channel) {
    float lanes[kChunk];
    if (per_channel) {
      store(lanes, shared);
      Vec sum = {};
      for (Index i = 0; i < kChunk; ++i) {
        const Vec g = c.a[i] + lanes[i];
        sum += g;
        c.a[i] = exp(g);
      }
      c.kept = exp(sum);
    } else {
      store(lanes, exp(shared));
      for (Index i = 0; i < kChunk; ++i) c.a[i] = splat(lanes[i]);
      c.kept = exp(splat(sum_lanes(shared)));
    }
  }

  static void apply_decays(Channels& c, float scale) {
    Vec since_start = splat(1.f), until_end = splat(1.f);
    REGARD_EACH(i) {
      since_start *= c.a[i];
      c.q[i] *= scale;
      c.reads[i] = since_start * c.q[i];
      if (Delta) c.erases[i] = -since_start * c.k[i];
      const int j = kChunk - 1 - i;
      c.writes[j] = until_end * c.k[j];
      until_end *= c.a[j];
    }
  }

  // Finds A and M. `keys` has a token in each lane, and each token decays the lanes before its own.
  void pair_tokens(Square* keys) {
    constexpr int kRows = 4;
    for (Index first = 0; first < kChunk; first += kRows) {
      Vec with_q[kRows] = {}, with_k[kRows] = {};
      const IntVec offsets = counting_from(-first);
      for (Index b = 0; b < height; ++b) {
        const Channels& from = channels[b];
#pragma GCC unroll 4
        for (Index c = 0; c < kLanes; ++c) {
          Vec key = keys[b][c];
#pragma GCC unroll 4
          for (int r = 0; r < kRows; ++r) {
            key = offsets < r ? key * from.a(first + r, c) : key;
            with_q[r] += from.q(first + r, c) * key;
            if (Delta) with_k[r] += from.k(first + r, c) * key;
          }
          keys[b][c] = key;
        }
      }
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) A[first + r] = with_q[r], M[first + r] = with_k[r];
    }
  }
};

}  // namespace
}  // namespace regard::scan
