// Cuts a problem into tasks and picks the kernel. Compiled once for each instruction set.
#include "flash_backward.h"
#include "flash_forward.h"
#include "gathered_forward.h"
#include "rowwise.h"

namespace regard {
namespace {

bool by_rows(const Problem& p) { return p.vector.data || p.queries <= kLanes / 4; }

// A task is one block of one head's queries. Late blocks go first: if causal, they cost most.
template <class Worker>
Index forward_with(const Problem& p) {
  const Index size = Worker::kQueries, blocks = divide_up(p.queries, size);
  return share_out<Worker>(p, p.batch * p.heads * blocks, [&](Worker& worker, Index task) {
    const Index index = task / blocks, first = (blocks - 1 - task % blocks) * size;
    return worker(Head(p, index / p.heads, index % p.heads),
                  Span{first, lesser(first + size, p.queries)});
  });
}

// A task is one split of the keys, for all the heads that add to the same gradients: those of a
// KV group, and those over which a learned bias is broadcast. So no two threads write to one
// place, and the order of every sum is fixed.
template <class Worker>
Index backward_with(const Problem& p) {
  const Index batches = p.dbias.data && !p.dbias.batch ? p.batch : 1;
  const Index heads = p.dbias.data && !p.dbias.head ? p.heads : p.heads / p.kv_heads;
  const Index groups = p.heads / heads, tasks = p.batch / batches * groups * p.splits;
  return share_out<Worker>(p, tasks, [&](Worker& worker, Index task) {
    const Index split = task % p.splits, group = task / p.splits;
    Index tiles = 0;
    for (Index b = 0; b < batches; ++b) {
      for (Index h = 0; h < heads; ++h) {
        tiles += worker(HeadGradient(p, group / groups + b, group % groups * heads + h, split));
      }
    }
    return tiles;
  });
}

Index forward(const Problem& p) {
  if (by_rows(p)) return forward_with<RowForward>(p);
  return has_gaps(p) ? forward_with<GatheredForward>(p) : forward_with<FlashForward>(p);
}

Index backward(const Problem& p) {
  return by_rows(p) ? backward_with<RowBackward>(p) : backward_with<FlashBackward>(p);
}

}  // namespace

extern const Kernels REGARD_ISA = {forward, backward};

}  // namespace regard
