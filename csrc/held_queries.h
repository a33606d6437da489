// Dense copies of the queries that backward is working on, and their gradients so far.
//
// A query is packed when the keys come to it, and its gradient is written once they have passed. So
// under a window the rows in use stay in the cache, and the rest of the memory is never touched.
#pragma once

#include "fading.h"
#include "workers.h"

namespace regard {
namespace {

class HeldQueries {
 public:
  HeldQueries(const Problem& p, Scratch& scratch)
      : q(scratch.take(p.queries * p.dim)),
        dout(scratch.take(p.queries * p.value_dim)),
        dq(scratch.take(p.queries * whole_vectors(p.dim))),
        expected(scratch.take(p.queries)),
        norms(Fading(p).applies ? scratch.take(p.queries) : nullptr),
        dim_(p.dim), value_dim_(p.value_dim), wide_dim_(whole_vectors(dim_)) {}

  float *const q, *const dout, *const dq;  // Row 0 of each is the query `origin`.
  float *const expected, *const norms;     // One for each query of the head.
  Index origin;

  void restart() {
    held_ = {0, 0};
    origin = 0;
  }

  // Finishes the queries before `wanted`, and packs the new ones in it.
  void advance(const HeadGradient& head, Span wanted) {
    for (; held_.first < wanted.first; ++held_.first) finish(head, held_.first);
    held_.last = greater(held_.first, held_.last);
    if (held_.last >= wanted.last) return;
    if (held_.first - origin >= held_.size()) move_to_front();
    clear(dq + (held_.last - origin) * wide_dim_, (wanted.last - held_.last) * wide_dim_);
    for (; held_.last < wanted.last; ++held_.last) pack(head, held_.last);
  }

 private:
  void pack(const HeadGradient& head, Index query) {
    float *q_row = q + (query - origin) * dim_, *dout_row = dout + (query - origin) * value_dim_;
    if (head.stats[query][1] == 0.f) {  // A row with no key adds nothing, even if it holds NaN.
      clear(q_row, dim_);
      clear(dout_row, value_dim_);
      expected[query] = 0.f;
    } else {
      copy_scaled(q_row, head.problem.scale, head.q[query], dim_);
      copy_scaled(dout_row, 1.f, head.dout[query], value_dim_);
      expected[query] = head.expected(query);
    }
    if (norms) norms[query] = Fading::norm(q_row, dim_);
  }

  void finish(const HeadGradient& head, Index query) {
    if (query >= held_.last) return clear(head.dq[query], dim_);
    copy_scaled(head.dq[query], head.problem.scale, dq + (query - origin) * wide_dim_, dim_);
  }

  // Called only once as many rows are finished as are held, so the two places cannot overlap.
  void move_to_front() {
    const auto move = [&](float* rows, Index columns) {
      memcpy(rows, rows + (held_.first - origin) * columns, held_.size() * columns * sizeof(float));
    };
    move(q, dim_);
    move(dout, value_dim_);
    move(dq, wide_dim_);
    origin = held_.first;
  }

  const Index dim_, value_dim_, wide_dim_;
  Span held_;
};

}  // namespace
}  // namespace regard
