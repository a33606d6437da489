// Sharing tasks among PyTorch's threads, each with scratch memory of its own.
#pragma once

#include <cstdlib>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif
#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

#include "simd.h"

namespace regard {
namespace {

// Hands out aligned arrays, and frees them all when it goes.
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    while (newest_) {
      void* older = *static_cast<void**>(newest_);
      free(newest_);
      newest_ = older;
    }
  }

  template <class T = float>
  T* take(Index count) {
    // The first cache line of each block links to the block before.
    void* block = aligned_alloc(kLine, kLine * (1 + divide_up(count * sizeof(T), kLine)));
    if (!block) {
      failed = true;
      return nullptr;
    }
    *static_cast<void**>(block) = newest_;
    newest_ = block;
    T* array = reinterpret_cast<T*>(static_cast<char*>(block) + kLine);
#if defined(__SANITIZE_ADDRESS__)
    // The padding on either side would hide an overrun of a few numbers.
    ASAN_POISON_MEMORY_REGION(static_cast<void**>(block) + 1, kLine - sizeof(void*));
    ASAN_POISON_MEMORY_REGION(array + count, -(count * sizeof(T)) % kLine);
#endif
    return array;
  }

  bool failed = false;

 private:
  static constexpr Index kLine = 64;
  void* newest_ = nullptr;
};

// Tiny weights times values are subnormal, which some x86 processors multiply very slowly.
struct FlushSubnormals {
#if defined(__x86_64__)
  const unsigned before = _mm_getcsr();
  FlushSubnormals() { _mm_setcsr(before | 0x8040); }
  ~FlushSubnormals() { _mm_setcsr(before); }
#endif
};

// Each thread makes one Worker and calls play(worker, task), which returns the tiles it computed.
//
// A thread starts on its own share of the tasks, cut as PyTorch cuts a loop, so that it reads what
// it wrote in the last operator: another core's cache can be as far off as memory. It then helps
// the others, because under a mask tasks differ in cost. Tasks are drawn in runs, because small
// neighbouring tasks read neighbouring memory, which the processor then fetches ahead.
template <class Worker, class Play>
Index share_out(const Problem& problem, Index tasks, Play play) {
  constexpr Index kMostShares = 64;
  struct alignas(64) Share {
    Index next, last;
  } shares[kMostShares];
  const Index threads = lesser(problem.threads, tasks), count = lesser(threads, kMostShares);
  for (Index n = 0; n < count; ++n) shares[n] = {n * tasks / count, (n + 1) * tasks / count};
  const Index run = greater<Index>(1, tasks / (16 * problem.threads));
  Index tiles = 0;
  auto work = [&](Index thread) {
    Scratch scratch;
    Worker worker(problem, scratch);
    if (scratch.failed) return;
    [[maybe_unused]] const FlushSubnormals flush;
    Index mine = 0;
    for (Index n = 0; n < count; ++n) {
      Share& share = shares[(thread * count / threads + n) % count];
      const auto draw = [&] { return __atomic_fetch_add(&share.next, run, __ATOMIC_RELAXED); };
      for (Index first; (first = draw()) < share.last;) {
        const Index last = lesser(first + run, share.last);
        for (Index task = first; task < last; ++task) mine += play(worker, task);
      }
    }
    __atomic_fetch_add(&tiles, mine, __ATOMIC_RELAXED);
  };
  if (threads > 1) {
    auto body = [](Index first, Index, void* to) { (*static_cast<decltype(work)*>(to))(first); };
    problem.parallel_for(0, threads, 1, body, &work);
  } else {
    work(0);
  }
  return !count || shares[0].next >= shares[0].last ? tiles : -1;
}

}  // namespace
}  // namespace regard
