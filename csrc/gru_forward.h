// A GRU's steps, each of which may first attend with the state that the one before it left.
#pragma once

#include "gru.h"

namespace regard::fused {
namespace {

// Writes the weights softmax_j(vector . tanh(query + key_j)), and their sum of the values.
REGARD_INLINE void attend(const Gru& job, Index row, Index t, const float* query) {
  float *const weights = job.weights.at(row, t), *const context = job.contexts.at(row, t);
  float top = -kInfinity;
  for (Index j = 0; j < job.key_count; ++j) {
    weights[j] = -kInfinity;
    if (!job.sees(row, j)) continue;
    const float* const key = job.keys.at(row, j);
    Vec sum = {};
    each_vector(job.query_dim, [&](Index c, Index lanes) REGARD_INLINED {
      sum += load(job.vector.data + c, lanes) * tanh(load(query + c, lanes) + load(key + c, lanes));
    });
    weights[j] = sum_lanes(sum);
    top = greater(weights[j], top);
  }
  if (top == -kInfinity) top = 0;  // A row with no key gets weights of 0.
  Vec powers = {};
  each_vector(job.key_count, [&](Index j, Index lanes) REGARD_INLINED {
    const Vec power = exp(load(weights + j, lanes) - top);
    powers += counting_from(0) < static_cast<int32_t>(lanes) ? power : Vec{};
    store(weights + j, power, lanes);
  });
  const float total = sum_lanes(powers);
  if (total != 0) copy_scaled(weights, 1.f / total, weights, job.key_count);

  clear(context, job.value_dim);
  for (Index j = 0; j < job.key_count; ++j) {
    if (job.sees(row, j)) add_scaled(context, weights[j], job.values.at(row, j), job.value_dim);
  }
}

// `of_state` and `of_context` are their shares of the three gates. The second may be null.
REGARD_INLINE void advance(const Gru& job, Index row, Index t, const float* of_state,
                           const float* of_context) {
  const Index dim = job.dim;
  const float *const inputs = job.inputs.at(row, t), *const before = job.before(row, t);
  float* const after = job.states.at(row, t);
  float* const kept = job.kept ? job.kept.at(row, t) : nullptr;
  each_vector(dim, [&](Index c, Index lanes) REGARD_INLINED {
    const auto given = [&](Index at) REGARD_INLINED {
      return load(inputs + at, lanes) + (of_context ? load(of_context + at, lanes) : Vec{});
    };
    const auto own = [&](Index at) REGARD_INLINED {
      return load(of_state + at, lanes) + load(job.bias.data + at, lanes);
    };
    const Vec reset = sigmoid(given(c) + own(c)), keep = sigmoid(given(dim + c) + own(dim + c));
    const Vec recalled = own(2 * dim + c), fresh = tanh(given(2 * dim + c) + reset * recalled);
    store(after + c, fresh + keep * (load(before + c, lanes) - fresh), lanes);
    if (!kept) return;
    store(kept + c, reset, lanes);
    store(kept + dim + c, keep, lanes);
    store(kept + 2 * dim + c, fresh, lanes);
    store(kept + 3 * dim + c, recalled, lanes);
  });
}

// It takes the job by value: the compiler then knows that no store can change it.
void gru_forward(const Gru job, const GruMaps& maps, Index first, Index rows, float* memory) {
  const Index gates = whole_vectors(3 * job.dim);
  const Lanes of_state{memory, gates}, of_context{memory + rows * gates, gates};
  const Lanes queries{memory + 2 * rows * gates, whole_vectors(job.query_dim)};
  for (Index t = 0; t < job.time; ++t) {
    const Index stride = t ? job.states.strides[0] : job.first.strides[0];
    if (job.attends()) {
      maps.query.apply(job.before(first, t), stride, queries, rows);
      for (Index r = 0; r < rows; ++r) {
        const float* const query = queries.data + r * queries.row;
        attend(job, first + r, t, query);
        if (job.kept) copy_scaled(job.kept.at(first + r, t) + 4 * job.dim, 1, query, job.query_dim);
      }
      maps.context.apply(job.contexts.at(first, t), job.contexts.strides[0], of_context, rows);
    }
    maps.gates.apply(job.before(first, t), stride, of_state, rows);
    for (Index r = 0; r < rows; ++r) {
      advance(job, first + r, t, of_state.data + r * gates,
              job.attends() ? of_context.data + r * gates : nullptr);
    }
  }
}

bool forward(const Gru& job) {
  const GruMaps maps(job, true);
  const Index floats = 2 * whole_vectors(3 * job.dim) + whole_vectors(job.query_dim);
  const auto play = [&](Index first, Index rows, float* memory) {
    gru_forward(job, maps, first, rows, memory);
  };
  return maps.fill(job.threads) && each_block(job, floats, play);
}

}  // namespace
}  // namespace regard::fused
