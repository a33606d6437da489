// Attention for one query: cuts a step into tasks. Compiled once for each instruction set.
//
// A task is one split of one KV head's keys, for all the query heads that share it. The splits
// have a fixed length and merge in a fixed order, so the result is the same to the last bit
// whatever the number of threads and the rest of the batch.
#include "decode_group.h"
#include "export.h"

namespace regard::decode {
namespace {

constexpr Index kSplitKeys = 512;
// Below about this many multiplications, waking a second thread costs more than it saves.
constexpr Index kWorthThreads = 100'000;

// What share_out and its workers need to know.
Problem sizes_of(const Step& step) {
  Problem p{};
  p.heads = step.heads, p.kv_heads = step.kv_heads, p.dim = step.dim, p.value_dim = step.value_dim;
  const Index work = step.batch * step.heads * step.keys * (step.dim + step.value_dim);
  p.threads = work > kWorthThreads ? step.threads : 1;
  p.parallel_for = step.parallel_for;
  return p;
}

template <class Worker>
bool run_with(const Step& step) {
  const Index groups = step.batch * step.kv_heads, group_size = step.heads / step.kv_heads;
  const auto group_at = [&](Index n) {
    return Group{step, n / step.kv_heads, n % step.kv_heads, group_size};
  };
  const auto share = [&](Index tasks, auto play) {
    return share_out<Worker>(sizes_of(step), tasks, [&](Worker& worker, Index task) {
      play(worker, task);
      return 0;
    }) >= 0;
  };

  if (step.keys <= kSplitKeys) {
    return share(groups, [&](Worker& worker, Index task) {
      const Group group = group_at(task);
      worker.attend(group, 0, step.keys, worker.own_state);
      worker.finish(group, worker.own_state);
    });
  }

  const Index splits = divide_up(step.keys, kSplitKeys);
  const Index size = Worker::state_size(group_size, step.value_dim);
  Scratch scratch;
  float* const states = scratch.take(groups * splits * size);
  Index* const done = scratch.take<Index>(groups);
  if (scratch.failed) return false;
  memset(done, 0, groups * sizeof *done);
  return share(groups * splits, [&](Worker& worker, Index task) {
    const Index index = task / splits, first = task % splits * kSplitKeys;
    const Group group = group_at(index);
    worker.attend(group, first, lesser(first + kSplitKeys, step.keys), states + task * size);
    // The thread that ends a group's last split merges them all.
    if (__atomic_add_fetch(done + index, 1, __ATOMIC_ACQ_REL) < splits) return;
    float* const state = states + index * splits * size;
    for (Index split = 1; split < splits; ++split) worker.merge(state, state + split * size);
    worker.finish(group, state);
  });
}

bool run(const Step& step) {
  if (step.heads == step.kv_heads) return run_with<GroupWorker<1>>(step);
  if (step.heads == 2 * step.kv_heads) return run_with<GroupWorker<2>>(step);
  return run_with<GroupWorker<4>>(step);
}

}  // namespace

REGARD_RUNNER(decoder, Step);

}  // namespace regard::decode
