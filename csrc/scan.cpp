// The gated and delta scans: cuts a call into tasks. Compiled once for each instruction set.
//
// A task is one head or, in forward, some of its value columns. No sum crosses tasks, so the result
// is the same to the last bit whatever the number of threads and the rest of the batch.
#include "export.h"
#include "scan_backward.h"
#include "scan_forward.h"

namespace regard::scan {
namespace {

// Each task pairs the tokens again, so a narrow one wastes work. A wide one outgrows the cache.
constexpr Index kFewestColumns = 32, kMostColumns = 256;
// Below about this many numbers of state, over all tokens, a second thread does not pay.
constexpr Index kWorthThreads = 100'000;

// What share_out and its workers need to know.
Problem sizes_of(const Call& call) {
  Problem p{};
  p.queries = call.time, p.dim = call.dim, p.value_dim = call.value_dim;
  const Index work = call.batch * call.heads * call.time * call.dim * call.value_dim;
  p.threads = work > kWorthThreads ? call.threads : 1;
  p.parallel_for = call.parallel_for;
  return p;
}

template <class Worker>
bool forward_with(const Call& call, const Results& results) {
  const Index heads = call.batch * call.heads;
  if (!heads || !call.value_dim) return true;
  Problem p = sizes_of(call);
  const Index grains = divide_up(call.value_dim, Worker::kGrain);
  const Index share = Worker::kGrain * divide_up(grains, divide_up(p.threads, heads));
  p.value_dim = lesser(call.value_dim, lesser(greater(share, kFewestColumns), kMostColumns));
  const Index parts = divide_up(call.value_dim, p.value_dim);
  return share_out<Worker>(p, heads * parts, [&](Worker& worker, Index task) {
    const Index index = task / parts;
    worker(Head{call, index / call.heads, index % call.heads}, task % parts * p.value_dim, results);
    return 0;
  }) >= 0;
}

template <class Worker>
bool backward_with(const Call& call, const Gradients& gradients) {
  const Index heads = call.batch * call.heads;
  return share_out<Worker>(sizes_of(call), heads, [&](Worker& worker, Index task) {
    worker(Head{call, task / call.heads, task % call.heads}, gradients);
    return 0;
  }) >= 0;
}

bool forward(const Call& call, const Results& results) {
  if (call.time == 1 && call.state.column == 1 && !call.checkpoints.data) {
    if (call.beta.data) return forward_with<Step<true>>(call, results);
    return forward_with<Step<false>>(call, results);
  }
  if (call.beta.data) return forward_with<Forward<true>>(call, results);
  return forward_with<Forward<false>>(call, results);
}

bool backward(const Call& call, const Gradients& gradients) {
  if (call.beta.data) return backward_with<Backward<true>>(call, gradients);
  return backward_with<Backward<false>>(call, gradients);
}

}  // namespace

REGARD_EXPORT const Scanner REGARD_NAMED(scanner) = {sizeof(Call), kSpan, forward, backward};

}  // namespace regard::scan
