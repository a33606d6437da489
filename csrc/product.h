// c = alpha a b + beta addend, for the small matrices of a training step: cuts it into tasks.
#pragma once

#include "fused.h"
#include "product_block.h"

namespace regard::fused {
namespace {

// A linear map's two gradients are one job. A product with no batches is absent.
struct Products {
  Threads threads;
  Product each[2];
};

// How a product is cut into tasks.
struct Blocks {
  Index rows, down, across;

  // `copies` of it are shared among the threads.
  Blocks(const Product& p, Index copies, Index threads)
      : down(divide_up(p.rows, 384)), across(divide_up(p.columns, kColumns)) {
    const auto uneven = [&] { return copies * down % threads && copies * down < 8 * threads; };
    while (uneven() && p.rows >= kBand * (down + 1)) ++down;
    rows = 6 * divide_up(p.rows, 6 * down), down = divide_up(p.rows, rows);
  }
};

// Calls product(n) for each of `copies` that are no larger than `like`, and multiplies it.
template <class Nth>
bool multiply_each(const Threads& threads, const Product& like, Index copies, Nth product) {
  const Blocks cut(like, copies, threads.count);
  const Index work = copies * like.rows * like.depth * like.columns / kLanes;
  const auto play = [&](Index task, void* memory) {
    const Index column = task % cut.across * kColumns;
    const Index row = task / cut.across % cut.down * cut.rows;
    const Product p = product(task / cut.across / cut.down);
    const Span rows{row, lesser(row + cut.rows, p.rows)};
    const Span columns{column, lesser(column + kColumns, p.columns)};
    Block(p, rows, columns, static_cast<float*>(memory)).multiply();
  };
  return share(threads, work, copies * cut.down * cut.across, Block::kBytes, play);
}

// A weight's gradient is a sum over many tokens. Each thread adds up those that its cache holds.
bool multiply_in_parts(const Threads& threads, const Product& p, Index parts) {
  const Index size = whole_vectors(p.rows * p.columns) + whole_vectors(p.rows);
  Scratch scratch;
  float* const partial = scratch.take((parts - 1) * size);
  const auto part = [&](Index n) {
    const Index first = n * p.depth / parts;
    Product own = p;
    own.depth = (n + 1) * p.depth / parts - first;
    own.a.data = p.a.at(0, first), own.b.data = p.b.at(first, 0);
    if (!n) return own;
    own.addend = {}, own.c = {partial + (n - 1) * size, 0, p.columns, 1};
    if (p.row_sums) own.row_sums = own.c.data + whole_vectors(p.rows * p.columns);
    return own;
  };
  if (scratch.failed || !multiply_each(threads, part(0), parts, part)) return false;
  for (Index n = 1; p.row_sums && n < parts; ++n) {
    add_scaled(p.row_sums, 1.f, part(n).row_sums, p.rows);
  }
  const Index bands = divide_up(p.rows, kBand);
  return share(threads, p.rows * p.columns / 2, bands, 0, [&](Index band, void*) {
    for (Index n = 1; n < parts; ++n) {
      const Matrix from = part(n).c;
      for (Index r = band * kBand; r < lesser((band + 1) * kBand, p.rows); ++r) {
        add_scaled(p.c.at(r, 0), 1.f, from.at(r, 0), p.columns);
      }
    }
  });
}

bool multiply(const Threads& threads, const Product& p) {
  if (!p.batches) return true;
  const Index smaller = lesser(p.rows, p.columns);
  const Index parts = lesser(threads.count, p.depth / greater<Index>(smaller, 64));
  if (p.batches == 1 && p.a.row == 1 && parts > 1) return multiply_in_parts(threads, p, parts);
  return multiply_each(threads, p, p.batches, [&](Index n) {
    Product own = p;
    own.a.data += n * p.a.batch, own.b.data += n * p.b.batch, own.c.data += n * p.c.batch;
    if (p.addend.data) own.addend.data += n * p.addend.batch;
    return own;
  });
}

bool run(const Products& job) {
  return multiply(job.threads, job.each[0]) && multiply(job.threads, job.each[1]);
}

}  // namespace
}  // namespace regard::fused
