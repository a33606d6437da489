// The gated and delta scans: cuts a call into tasks. Compiled once for each instruction set.
//
// A task is one head or, in forward, some of its value columns. No sum crosses tasks, so the result
// is the same to the last bit whatever the number of threads and the rest of the batch.
#if defined(__linux__)
#include <sys/mman.h>
#endif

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

// A large result is often fresh from the system, and a fault for each small page of it would add a
// sixth to the time. `x` is dense, and has `size` numbers for each head.
void prefer_huge_pages([[maybe_unused]] const Call& call, [[maybe_unused]] const View<float>& x,
                       [[maybe_unused]] Index size) {
#if defined(MADV_HUGEPAGE)
  constexpr uintptr_t kHuge = 2 << 20;
  const uintptr_t start = reinterpret_cast<uintptr_t>(x.data);
  const uintptr_t first = (start + kHuge - 1) / kHuge * kHuge;
  const uintptr_t last = (start + call.batch * call.heads * size * sizeof(float)) / kHuge * kHuge;
  if (x.data && first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
}

template <class Worker>
bool forward_with(const Call& call, const Results& results) {
  const Index heads = call.batch * call.heads;
  if (!heads || !call.value_dim) return true;
  Problem p = sizes_of(call);
  const Index share = whole_vectors(divide_up(call.value_dim, divide_up(p.threads, heads)));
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
  const Index spans = divide_up(call.time, kSpan);
  prefer_huge_pages(call, results.out, call.time * call.value_dim);
  prefer_huge_pages(call, call.checkpoints, spans * call.dim * call.value_dim);
  if (call.time == 1 && call.state.column == 1 && !call.checkpoints.data) {
    if (call.beta.data) return forward_with<Step<true>>(call, results);
    return forward_with<Step<false>>(call, results);
  }
  if (call.beta.data) return forward_with<Forward<true>>(call, results);
  return forward_with<Forward<false>>(call, results);
}

bool backward(const Call& call, const Gradients& gradients) {
  prefer_huge_pages(call, gradients.q, call.time * call.dim);
  prefer_huge_pages(call, gradients.k, call.time * call.dim);
  prefer_huge_pages(call, gradients.v, call.time * call.value_dim);
  prefer_huge_pages(call, gradients.g, call.time * (call.per_channel ? call.dim : 1));
  if (call.beta.data) return backward_with<Backward<true>>(call, gradients);
  return backward_with<Backward<false>>(call, gradients);
}

}  // namespace

// regard_scanner_avx2, and so on. library.cpp tells which of them this processor can run.
extern "C" __attribute__((visibility("default")))
const Scanner REGARD_SCANNER = {sizeof(Call), kSpan, forward, backward};

}  // namespace regard::scan
