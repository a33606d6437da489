// The most that the machine can multiply and read, which `regard bench` holds every time against.
// Compiled once for each instruction set.
#include "export.h"
#include "workers.h"

namespace regard::peak {

// studies/bench/peaks.py packs this.
struct Job {
  Index threads;
  ParallelFor parallel_for;
  const float* data;  // To be read. If null, the job multiplies and adds.
  Index count;        // Of floats to read, or of multiply-adds, at most.
  Index* done;        // How many it was.
  float* sum;         // Of every result, so that the compiler can leave none out.
};

namespace {

// Enough independent sums to fill every pipe for its whole latency, and few enough for registers.
constexpr int kSums = 6 * kPanel;
// A core reads faster from several places at once: each has a prefetcher's stream of its own.
constexpr int kStreams = 4;
constexpr Index kTasksForEachThread = 16;

float multiply(Index steps) {
  Vec sums[kSums];
  for (int n = 0; n < kSums; ++n) sums[n] = splat(n + 2.f);
  // Every sum moves towards 1, so none becomes subnormal or infinite.
  const Vec gain = splat(1.f / (steps + 1.f)), decay = 1.f - gain;
  for (Index step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (int n = 0; n < kSums; ++n) sums[n] = sums[n] * decay + gain;
  }
  Vec total = {};
#pragma GCC unroll 24
  for (int n = 0; n < kSums; ++n) total += sums[n];
  return sum_lanes(total);
}

float read(const float* data, Index steps) {
  Vec sums[kStreams] = {};
  for (Index step = 0; step < steps; ++step) {
#pragma GCC unroll 4
    for (int n = 0; n < kStreams; ++n) sums[n] += load(data + (n * steps + step) * kLanes);
  }
  Vec total = {};
  for (const Vec& sum : sums) total += sum;
  return sum_lanes(total);
}

struct Worker {
  Worker(const Problem&, Scratch&) {}
};

bool run(const Job& job) {
  Problem sizes{};
  sizes.threads = job.threads, sizes.parallel_for = job.parallel_for;
  const Index tasks = kTasksForEachThread * job.threads;
  const Index width = (job.data ? kStreams : kSums) * kLanes, steps = job.count / (tasks * width);
  Scratch scratch;
  float* sums = scratch.take(tasks);
  if (scratch.failed) return false;
  *job.done = share_out<Worker>(sizes, tasks, [&](Worker&, Index task) {
    sums[task] = job.data ? read(job.data + task * steps * width, steps) : multiply(steps);
    return steps * width;
  });
  *job.sum = 0;
  for (Index task = 0; task < tasks; ++task) *job.sum += sums[task];
  return true;
}

}  // namespace

REGARD_RUNNER(peak, Job);

}  // namespace regard::peak
