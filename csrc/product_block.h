// One block of c = alpha a b + beta addend.
//
// Its part of b is copied into panels as wide as the micro-kernel, a stretch of the depth at a
// time. a is read where it lies.
#pragma once

#include "lookahead.h"
#include "matrix.h"
#include "workers.h"

namespace regard::fused {
namespace {

// In a and b the rows or the columns are contiguous; in the others, the columns.
struct Matrix {
  float* data;  // Null means absent.
  Index batch, row, column;

  float* at(Index r, Index c) const { return data + r * row + c * column; }
};

struct Product {
  Index batches, rows, depth, columns;
  double alpha, beta;
  Matrix a, b, addend, c;
  float* row_sums;  // Of an `a` whose columns are contiguous: a bias's gradient. It may be null.
};

constexpr Index kWide = kPanel * kLanes;
constexpr Index kDepth = 256, kColumns = 128;  // Their panels take half of a 256 kB cache.
constexpr Index kBand = 48;                    // Rows that are fetched ahead together.

// What becomes of the micro-kernel's sums.
struct Blend {
  float* to;
  const float* from;
  Index to_row, from_row;
  float alpha, beta;
  Lookahead* ahead;

  REGARD_INLINE void operator()(Index r, Index lane, Vec sum, Index count = kLanes) const {
    sum *= alpha;
    if (from) sum += beta * load(from + r * from_row + lane, count);
    store(to + r * to_row + lane, sum, count);
  }
};

// A thread's copy of part of b.
struct Panels {
  float* const data;
  const float* result = nullptr;  // The top of the columns of c that it was packed for.

  Panels(const Problem&, Scratch& scratch) : data(scratch.take(kDepth * kColumns)) {}
};

class Block {
 public:
  // Numbers that lie a multiple of 2 kB apart fall into few of the cache's sets.
  static Index most_depth(const Product& p) { return p.a.column % 512 ? kDepth : kDepth / 2; }

  Block(const Product& p, Span rows, Span columns, Panels& panels)
      : p_(p), rows_(rows), columns_(columns), panels_(panels) {}

  // Some of its rows, or all.
  void multiply(Span some) {
    const Index stretch = whole_vectors(divide_up(p_.depth, divide_up(p_.depth, most_depth(p_))));
    const Span all{0, p_.depth};
    for (Index first = 0; first < p_.depth; first += stretch) {
      depth_ = all.within({first, first + stretch});
      pack_panels();
      for (Index row = some.first; row < lesser(some.last, rows_.last); row += kBand) {
        look_past(band_at(row), all.within({depth_.last, depth_.last + stretch}));
        multiply_band(band_at(row));
        if (p_.row_sums && !columns_.first) sum_rows(band_at(row));
      }
    }
  }

 private:
  Span band_at(Index row) const { return rows_.within({row, row + kBand}); }

  float* panel(Index column) const {
    return panels_.data + (column - columns_.first) * whole_vectors(depth_.size());
  }

  void pack_panels() const {
    const float* result = p_.c.at(0, columns_.first);
    if (panels_.result == result && depth_.size() == p_.depth) return;
    panels_.result = result;
    for (Index column = columns_.first; column < columns_.last; column += kWide) {
      const Index width = lesser(kWide, columns_.last - column), depth = depth_.size();
      const float* from = p_.b.at(depth_.first, column);
      float* to = panel(column);
      if (p_.b.column != 1) {
        rows_to_lanes(from, p_.b.column, width, depth, to, 1.f, kWide);
        continue;
      }
      for (Index t = 0, stride = p_.b.row; t < depth; ++t, from += stride, to += kWide) {
#pragma GCC unroll 4
        for (Index c = 0; c < kWide; c += kLanes) {
          if (c < width) store(to + c, load(from + c, width - c));
        }
      }
    }
  }

  // A step's activations have left the cache by the time that backward reads them.
  void look_past(Span band, Span later) {
    ahead_.restart();
    if (p_.b.column == 1 && !later.empty()) {  // Each band fetches its share of the next panels.
      const Index first = (band.first - rows_.first) * later.size() / rows_.size();
      const Index last = (band.last - rows_.first) * later.size() / rows_.size();
      ahead_.add(p_.b.at(later.first + first, columns_.first), p_.b.row, last - first,
                 columns_.size());
    }
    const bool ends = band.last == rows_.last;
    const Span next = band_at(ends ? rows_.first : band.last), depth = ends ? later : depth_;
    if (depth.empty()) return;
    if (!depth.first) {
      ahead_.add(p_.c.at(next.first, columns_.first), p_.c.row, next.size(), columns_.size());
    }
    const float* a = p_.a.at(next.first, depth.first);
    if (p_.a.column == 1) return ahead_.add(a, p_.a.row, next.size(), depth.size());
    ahead_.add(a, p_.a.column, depth.size(), next.size());
  }

  void multiply_band(Span band) {
    // Later stretches of the depth add to the first one's result.
    const Matrix addend = depth_.first ? p_.c : p_.addend;
    const float alpha = p_.alpha, beta = depth_.first ? 1 : p_.beta;
    for (Index row = band.first, rows; row < band.last; row += rows) {
      rows = next_rows(band.last - row);
      const Scalars a{p_.a.at(row, depth_.first), p_.a.row, p_.a.column};
      for (Index column = columns_.first; column < columns_.last; column += kWide) {
        const Index width = lesser(kWide, columns_.last - column);
        const float* from = addend.data ? addend.at(row, column) : nullptr;
        const Blend blend{p_.c.at(row, column), from, p_.c.row, addend.row, alpha, beta, &ahead_};
        const Lanes b{panel(column), kWide};
        if (width % kLanes) {
          multiply_ragged(a, b, rows, width, blend);
        } else {
          multiply_sized(rows, width / kLanes, a, b, depth_.size(), blend);
        }
      }
    }
  }

  void multiply_ragged(Scalars a, Lanes b, Index rows, Index width, const Blend& blend) const {
    alignas(64) float sums[6 * kWide];
    const Blend keep{sums, nullptr, kWide, 0, 1.f, 0.f, blend.ahead};
    multiply_sized(rows, divide_up(width, kLanes), a, b, depth_.size(), keep);
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < width; c += kLanes) blend(r, c, load(sums + r * kWide + c), width - c);
    }
  }

  void sum_rows(Span band) const {
    for (Index row = band.first; row < band.last; row += kLanes) {
      const Index count = band.last - row;
      Vec sum = depth_.first ? load(p_.row_sums + row, count) : Vec{};
      for (Index t = depth_.first; t < depth_.last; ++t) sum += load(p_.a.at(row, t), count);
      store(p_.row_sums + row, sum, count);
    }
  }

  const Product& p_;
  const Span rows_, columns_;
  Panels& panels_;
  Span depth_;
  Lookahead ahead_;
};

}  // namespace
}  // namespace regard::fused
