// Attention over a graph's edges: cuts a job into tasks. Compiled once for each instruction set.
//
// A task is a fixed run of nodes, and a node's sums belong to one task. So the result is the same
// to the last bit whatever the number of threads.
#include "edge_backward.h"
#include "edge_forward.h"
#include "export.h"

namespace regard::edges {
namespace {

constexpr Index kNodes = 128;  // In a task.

Index tasks_over(const Job& job, Index nodes) { return job.batch * divide_up(nodes, kNodes); }

template <class Worker>
bool each_node(const Job& job, Index nodes) {
  // share_out makes its workers from a Problem.
  struct Holder : Problem {
    const Job* job;
  } holder{};
  struct Held : Worker {
    Held(const Problem& p, Scratch& scratch)
        : Worker(*static_cast<const Holder&>(p).job, scratch) {}
  };
  const Index pairs = job.batch * job.heads * (job.by_query.starts[job.queries] + nodes);
  holder.job = &job;
  holder.threads = pairs * kLanes > fused::kWorthThreads ? job.threads.count : 1;
  holder.parallel_for = job.threads.parallel_for;
  const Index runs = divide_up(nodes, kNodes);
  return share_out<Held>(holder, tasks_over(job, nodes), [&](Worker& worker, Index task) {
    const Index first = task % runs * kNodes;
    worker(task / runs, first, lesser(first + kNodes, nodes), task);
    return 0;
  }) >= 0;
}

template <template <class> class Worker>
bool with_score(const Job& job, Index nodes) {
  if (job.score == kDot) return each_node<Worker<DotProduct>>(job, nodes);
  if (job.score == kAdditive) return each_node<Worker<Additive>>(job, nodes);
  return each_node<Worker<Leaky>>(job, nodes);
}

bool forward(const Job& job) { return with_score<Forward>(job, job.queries); }

bool backward(Job job) {
  const Index tasks = tasks_over(job, job.queries), size = job.heads * job.dim;
  float* const dvector = job.dvector;
  Scratch scratch;
  if (dvector) job.dvector = scratch.take(tasks * size);
  if (scratch.failed || !with_score<OfQueries>(job, job.queries)) return false;
  for (Index n = 0; dvector && n < size; ++n) {
    double total = 0;
    for (Index task = 0; task < tasks; ++task) total += job.dvector[task * size + n];
    dvector[n] = total;
  }
  return with_score<OfKeys>(job, job.keys);
}

}  // namespace

REGARD_PASSES(edges, Job);

}  // namespace regard::edges
