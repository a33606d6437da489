// A GRU's steps in reverse. No step waits for the gradient of a matrix, so the caller finds each
// of those afterwards, as one product of all the steps' `dinputs` or `dmapped`.
#pragma once

#include "gru.h"

namespace regard::fused {
namespace {

// `carried` comes with what later steps gave this step's state. It leaves with what the state
// before gets directly, past the maps.
REGARD_INLINE void undo_advance(const Gru& job, Index row, Index t, float* carried) {
  const Index dim = job.dim;
  const float *const kept = job.kept.at(row, t), *const before = job.before(row, t);
  const float* const dstate = job.dstates ? job.dstates.at(row, t) : nullptr;
  float *const dinputs = job.dinputs.at(row, t), *const dmapped = job.dmapped.at(row, t);
  each_vector(dim, [&](Index c, Index lanes) REGARD_INLINED {
    const Vec reset = load(kept + c, lanes), keep = load(kept + dim + c, lanes);
    const Vec fresh = load(kept + 2 * dim + c, lanes), recalled = load(kept + 3 * dim + c, lanes);
    const Vec d = load(carried + c) + (dstate ? load(dstate + c, lanes) : Vec{});
    const Vec dfresh = d * (1.f - keep) * (1.f - fresh * fresh);
    const Vec dkeep = d * (load(before + c, lanes) - fresh) * keep * (1.f - keep);
    const Vec dreset = dfresh * recalled * reset * (1.f - reset);
    store(carried + c, d * keep);
    store(dinputs + c, dreset, lanes);
    store(dinputs + dim + c, dkeep, lanes);
    store(dinputs + 2 * dim + c, dfresh, lanes);
    store(dmapped + c, dreset, lanes);
    store(dmapped + dim + c, dkeep, lanes);
    store(dmapped + 2 * dim + c, dfresh * reset, lanes);
  });
}

// Score j has the gradient weight_j * dcontext . (value_j - context). The tanh is found again.
REGARD_INLINE void undo_attend(const Gru& job, Index row, Index t, float* dcontext) {
  const float *const weights = job.weights.at(row, t), *const context = job.contexts.at(row, t);
  const float* const query = job.kept.at(row, t) + 4 * job.dim;
  float *const dquery = job.dmapped.at(row, t) + 3 * job.dim, *const dvector = job.dvector.at(row);
  if (job.dcontexts) add_scaled(dcontext, 1, job.dcontexts.at(row, t), job.value_dim);
  clear(dquery, job.query_dim);
  for (Index j = 0; j < job.key_count; ++j) {
    if (!job.sees(row, j)) continue;
    const float *const key = job.keys.at(row, j), *const value = job.values.at(row, j);
    float *const dkey = job.dkeys.at(row, j), *const dvalue = job.dvalues.at(row, j);
    const float weight = weights[j];
    Vec along = {};
    each_vector(job.value_dim, [&](Index c, Index lanes) REGARD_INLINED {
      const Vec d = load(dcontext + c, lanes);
      along += d * (load(value + c, lanes) - load(context + c, lanes));
      add_to(dvalue + c, weight * d, lanes);
    });
    const float dscore = weight * sum_lanes(along);
    each_vector(job.query_dim, [&](Index c, Index lanes) REGARD_INLINED {
      const Vec hidden = tanh(load(query + c, lanes) + load(key + c, lanes));
      const Vec d = load(job.vector.data + c, lanes) * (1.f - hidden * hidden) * dscore;
      add_to(dvector + c, dscore * hidden, lanes);
      add_to(dquery + c, d, lanes);
      add_to(dkey + c, d, lanes);
    });
  }
}

void gru_backward(const Gru job, const GruMaps& maps, Index first, Index rows, float* memory) {
  const Lanes carried{memory, whole_vectors(job.dim)};
  const Lanes dcontexts{memory + rows * carried.row, whole_vectors(job.value_dim)};
  clear(carried.data, rows * carried.row);
  for (Index row = first; job.attends() && row < first + rows; ++row) {
    clear(job.dvector.at(row), job.query_dim);
    clear(job.dkeys.at(row), job.key_count * job.query_dim);
    clear(job.dvalues.at(row), job.key_count * job.value_dim);
  }
  for (Index t = job.time - 1; t >= 0; --t) {
    for (Index r = 0; r < rows; ++r) undo_advance(job, first + r, t, memory + r * carried.row);
    const float* const dmapped = job.dmapped.at(first, t);
    maps.gates.apply(dmapped, job.dmapped.strides[0], carried, rows, true);
    if (!job.attends()) continue;
    maps.context.apply(job.dinputs.at(first, t), job.dinputs.strides[0], dcontexts, rows);
    for (Index r = 0; r < rows; ++r) {
      undo_attend(job, first + r, t, dcontexts.data + r * dcontexts.row);
    }
    maps.query.apply(dmapped + 3 * job.dim, job.dmapped.strides[0], carried, rows, true);
  }
  for (Index r = 0; r < rows; ++r) {
    copy_scaled(job.dfirst.at(first + r), 1, memory + r * carried.row, job.dim);
  }
}

bool backward(const Gru& job) {
  const GruMaps maps(job, false);
  const Index floats = whole_vectors(job.dim) + whole_vectors(job.value_dim);
  const auto play = [&](Index first, Index rows, float* memory) {
    gru_backward(job, maps, first, rows, memory);
  };
  return maps.fill(job.threads) && each_block(job, floats, play);
}

}  // namespace
}  // namespace regard::fused
