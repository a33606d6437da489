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
// Each D is a product of numbers in [0, 1] and nothing is divided, so no decay is too steep.
// The tokens that fill the last chunk have a = 1 and k = 0, and change nothing.
#pragma once

#include "scan_head.h"
#include "scan_quads.h"
#include "scan_tiles.h"
#include "workers.h"

namespace regard::scan {
namespace {

constexpr Index kChunk = kLanes;

// A matrix of squares: a state, its gradient, or the transpose of either.
struct Grid {
  Square* squares;
  Index height, width;

  Grid() = default;
  Grid(Index height, Index width, Square* squares)
      : squares(squares), height(height), width(width) {}
  Grid(Index height, Index width, Scratch& scratch)
      : Grid(height, width, scratch.take<Square>(height * width)) {}

  REGARD_INLINE Square* operator[](Index row) const { return squares + row * width; }

  template <class T>
  void read(const Matrix<T>& from) const {
    for (Index r = 0; r < height; ++r) from.read(r * kLanes, (*this)[r], width);
  }

  void write(const Matrix<float>& to) const {
    for (Index r = 0; r < squares_in(to.rows); ++r) to.write(r * kLanes, (*this)[r]);
  }

  void transpose_from(const Grid& from) const {
    for (Index c = 0; c < width; ++c) {
      for (Index r = 0; r < height; ++r) transpose_to((*this)[r][c], from[c][r]);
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

// Throughout, b counts squares of channels and n squares of value columns. Between products,
// `ahead` asks the cache for a few rows of the next chunk.
template <bool Delta>
struct Chunk {
  Square A, minus_M;  // Above the diagonal they hold numbers that are never read.
  float beta[kChunk];
  Channels* channels;
  Square *u, *e;
  Index height;

  void reserve(const Grid& state, Scratch& scratch) {
    height = state.height;
    channels = scratch.take<Channels>(height);
    u = scratch.take<Square>(state.width);
    e = scratch.take<Square>(Delta ? state.width : 0);
  }

  // All that does not depend on v or the state. `spare` has room for `height` squares.
  REGARD_APART void prepare(const Inputs& x, Index first, Square* spare, Lookahead& ahead) {
    const Vec shared = x.shared_log_decays(first);
    for (Index b = 0; b < height; ++b) {
      Channels& c = channels[b];
      x.q.read(first, b * kLanes, c.q);
      x.k.read(first, b * kLanes, c.k);
      if (x.channel_g) x.channel_g.read(first, b * kLanes, c.a);
      find_decays(c, shared, bool(x.channel_g));
      apply_decays(c, x.scale);
      gather_quads(spare[b], c.k);
    }
    if (Delta) store(beta, x.beta.read(0, first));
    pair_tokens<0>(spare, ahead), pair_tokens<1>(spare, ahead);
    pair_tokens<2>(spare, ahead), pair_tokens<3>(spare, ahead);
  }

  // Finds e and u.
  void solve(const Inputs& x, Index first, const Grid& state, Lookahead& ahead) {
    x.v.read(first, u, state.width);
    if constexpr (Delta) {
      for_tiles(state.width, REGARD_TILE(tile) {
        tile.load(u);
        for (Index b = 0; b < height; ++b) {
          ahead.fetch(1);
          tile.add(plain(channels[b].erases), state[b]);
        }
        tile.template substitute<true>(plain(minus_M), beta, e, u);
      });
    }
  }

  void read_out(const Grid& state, Square* out, Lookahead& ahead) const {
    for_tiles(state.width, REGARD_TILE(tile) {
      tile.zero();
      for (Index b = 0; b < height; ++b) {
        ahead.fetch(1);
        tile.add(plain(channels[b].reads), state[b]);
      }
      tile.template add_triangle<true>(plain(A), u);
      tile.store(out);
    });
  }

  void advance(const Grid& state, Lookahead& ahead) const {
    for (Index b = 0; b < height; ++b) {
      for_tiles(state.width, REGARD_TILE(tile) {
        ahead.fetch(1);
        tile.load(state[b]);
        tile.scale(channels[b].kept);
        tile.add(transposed(channels[b].writes), u);
        tile.store(state[b]);
      });
    }
  }

 private:
  // `kept` is applied again and again, so it comes from the sum of g and is rounded only once.
  static void find_decays(Channels& c, Vec shared, bool per_channel) {
    float lanes[kChunk];
    if (per_channel) {
      store(lanes, shared);
      Vec sum = {};
      REGARD_IN_TURN(i) {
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

  // Finds a quarter of the rows of A and M. Each token decays the quads of earlier keys.
  template <int Quarter>
  REGARD_APART void pair_tokens(Square* keys, Lookahead& ahead) {
#pragma GCC unroll 1
    for (Index i = Quarter * kQuads; i < (Quarter + 1) * kQuads; ++i) {
      ahead.fetch(3);
      const IntVec earlier = counting_from(Quarter * kLanes - 4 * i) < 0;
      Vec with_q[4] = {}, with_k[4] = {};
      for (Index b = 0; b < height; ++b) {
        REGARD_UP_TO(h, kQuads) {
          const auto quad = [&](const Square& x) { return splat_quad(x.at(i, 4 * h)); };
          const Vec q = quad(channels[b].q), k = quad(channels[b].k), a = quad(channels[b].a);
          REGARD_UP_TO(n, Quarter + 1) {
            Vec& key = keys[b][4 * h + n];
            key = n < Quarter ? key * a : earlier ? key * a : key;
            with_q[n] += q * key;
            if (Delta) with_k[n] -= k * key;
          }
        }
      }
      A[i] = sum_quads(with_q);
      if (Delta) minus_M[i] = sum_quads(with_k);
    }
  }
};

}  // namespace
}  // namespace regard::scan
