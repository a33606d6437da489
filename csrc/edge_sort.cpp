// Sorts an edge list by target, and drops repeated edges. core/edges.py has the definition.
#include <algorithm>

#include "export.h"

using regard::Index;

// Fills starts[queries + 1] and sorted[count]. Returns how many edges are left, or -1 if one of
// them names a node that does not exist.
REGARD_EXPORT Index regard_sort_edges(const int64_t* sources, const int64_t* targets, Index count,
                                      Index keys, Index queries, int64_t* starts, int32_t* sorted) {
  std::fill(starts, starts + queries + 1, 0);
  for (Index n = 0; n < count; ++n) {
    if (sources[n] < 0 || sources[n] >= keys || targets[n] < 0 || targets[n] >= queries) return -1;
    ++starts[targets[n]];
  }
  for (Index query = 0; query < queries; ++query) starts[query + 1] += starts[query];
  // From the back, which keeps the given order within a row and leaves each start in its place.
  for (Index n = count; n--;) sorted[--starts[targets[n]]] = sources[n];

  Index kept = 0;
  for (Index query = 0; query < queries; ++query) {
    int32_t *first = sorted + starts[query], *last = sorted + starts[query + 1];
    if (!std::is_sorted(first, last)) std::sort(first, last);
    starts[query] = kept;
    for (int32_t previous = -1; first < last; previous = *first++) {
      if (*first != previous) sorted[kept++] = *first;
    }
  }
  return starts[queries] = kept;
}
