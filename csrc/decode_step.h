// What Python hands to the decode kernel. backends/native/decode_launch.py packs these structures.
#pragma once

#include "problem.h"

namespace regard::decode {

enum class Number : Index { kFloat32, kBFloat16, kFloat16 };

// Keys or values in one of the forms of core/packed.py. Columns are contiguous in every view.
struct Stored {
  Number number;
  View<const void> exact;  // [batch, kv_head, token, dim]; if paged, [page, kv_head, slot, dim].

  Index slots;
  View<const int32_t> table;  // [batch, -, -, page]

  Index old, bits, along_time;  // The first `old` tokens are coded, and `exact` holds the rest.
  View<const uint8_t> codes;
  View<const float> step, minimum;
};

// One query for each head. `out` is [batch, head, value_dim] and `lse` [batch, head], both dense.
struct Step {
  double scale, cap;  // A cap of 0 is none.
  Index batch, heads, kv_heads, keys, dim, value_dim;
  Index threads;
  ParallelFor parallel_for;
  float *out, *lse;

  View<const float> q;  // Its columns are contiguous.
  View<const uint8_t> mask;
  View<const float> bias;
  View<const float> sinks;  // [-, head, -, -]
  Stored k, v;

  // With positions, [batch, -, -, token], a key's column of `bias` is not its index but
  // clip(its position - the query's, -radius, radius) + radius.
  Index radius;
  View<const int64_t> query_position, key_positions;
};

}  // namespace regard::decode
