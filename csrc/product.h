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

// A product's tasks, in the order of its rows, or of the tokens that a weight's gradient sums over:
// each thread then reads the tokens that its cache holds.
class Plan {
 public:
  Plan(const Product& p, Index threads, Scratch& scratch) : p_(p) {
    if (!p.batches) return;
    if (p.batches == 1 && p.a.row == 1) {
      const Index smaller = greater<Index>(lesser(p.rows, p.columns), 64);
      parts_ = greater<Index>(1, lesser(threads, p.depth / smaller));
    }
    if (parts_ > 1) partial_ = scratch.take((parts_ - 1) * part_size());
    const Index copies = p.batches * parts_;
    down_ = divide_up(p.rows, 512), across_ = divide_up(p.columns, kColumns);
    const auto uneven = [&] { return copies * down_ % threads && copies * down_ < 8 * threads; };
    while (uneven() && p.rows >= kBand * (down_ + 1)) ++down_;
    rows_ = 6 * divide_up(p.rows, 6 * down_), down_ = divide_up(p.rows, rows_);
    // Where panels are packed once, small tasks cost nothing more, and even out the threads' work.
    step_ = p.depth <= Block::most_depth(p) ? lesser(kBand, rows_) : rows_;
    steps_ = divide_up(rows_, step_);
    tasks = copies * down_ * across_ * steps_;
  }

  Index tasks = 0;

  void play(Index task, Panels& panels) const {
    const Index step = task % steps_, block = task / steps_;
    const Index column = block % across_ * kColumns, row = block / across_ % down_ * rows_;
    const Span rows{row, lesser(row + rows_, p_.rows)};
    const Span columns{column, lesser(column + kColumns, p_.columns)};
    const Product p = copy(block / across_ / down_);
    Block(p, rows, columns, panels).multiply({row + step * step_, row + (step + 1) * step_});
  }

  // Adds the other parts of the depth to the first.
  bool finish(const Threads& threads) const {
    if (parts_ == 1) return true;
    for (Index n = 1; p_.row_sums && n < parts_; ++n) {
      add_scaled(p_.row_sums, 1.f, copy(n).row_sums, p_.rows);
    }
    const Index bands = divide_up(p_.rows, kBand);
    return share(threads, parts_ * part_size() / 4, bands, 0, [&](Index band, void*) {
      for (Index n = 1; n < parts_; ++n) {
        const Matrix from = copy(n).c;
        for (Index r = band * kBand; r < lesser((band + 1) * kBand, p_.rows); ++r) {
          add_scaled(p_.c.at(r, 0), 1.f, from.at(r, 0), p_.columns);
        }
      }
    });
  }

 private:
  Index part_size() const { return whole_vectors(p_.rows * (p_.columns + 1)); }

  // One of the batch, or one part of the depth.
  Product copy(Index n) const {
    Product own = p_;
    if (parts_ == 1) {
      own.a.data += n * p_.a.batch, own.b.data += n * p_.b.batch, own.c.data += n * p_.c.batch;
      if (p_.addend.data) own.addend.data += n * p_.addend.batch;
      return own;
    }
    const Index first = n * p_.depth / parts_;
    own.depth = (n + 1) * p_.depth / parts_ - first;
    own.a.data = p_.a.at(0, first), own.b.data = p_.b.at(first, 0);
    if (n) own.addend = {}, own.c = {partial_ + (n - 1) * part_size(), 0, p_.columns, 1};
    if (n && p_.row_sums) own.row_sums = own.c.at(p_.rows, 0);
    return own;
  }

  const Product& p_;
  Index parts_ = 1, down_ = 0, across_ = 0, rows_ = 0, step_ = 0, steps_ = 0;
  float* partial_ = nullptr;
};

bool run(const Products& job) {
  Index work = 0;
  for (const Product& p : job.each) work += p.batches * p.rows * p.depth * p.columns;
  Problem sizes{};
  sizes.parallel_for = job.threads.parallel_for;
  const Index threads = sizes.threads = work / kLanes > kWorthThreads ? job.threads.count : 1;
  Scratch scratch;
  const Plan first(job.each[0], threads, scratch), second(job.each[1], threads, scratch);
  if (scratch.failed) return false;
  // A thread's share is its slice of the first product's tasks, and then of the second's.
  const Index of_first = divide_up(first.tasks, threads);
  const Index of_second = divide_up(second.tasks, threads), slice = of_first + of_second;
  const Index status = share_out<Panels>(sizes, threads * slice, [&](Panels& panels, Index task) {
    const Index thread = task / slice, n = task % slice;
    const Plan& plan = n < of_first ? first : second;
    task = n < of_first ? thread * of_first + n : thread * of_second + n - of_first;
    if (task < plan.tasks) plan.play(task, panels);
    return 0;
  });
  return status >= 0 && first.finish(job.threads) && second.finish(job.threads);
}

}  // namespace
}  // namespace regard::fused
