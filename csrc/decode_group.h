// Attention for the query heads that share one KV head, over a range of its keys.
#pragma once

#include "decode_softmax.h"
#include "workers.h"

namespace regard::decode {
namespace {

// The query heads of one sequence that share a KV head, and which keys they may see.
struct Group {
  const Step& step;
  const Index batch, kv_head, size;

  Index head(Index member) const { return kv_head * size + member; }

  template <class T>
  const T* row(const View<const T>& view, Index member) const {
    return view.data ? view.data + batch * view.batch + head(member) * view.head : nullptr;
  }

  // Whether the heads may differ in which keys they see, or add anything to their scores.
  bool has_offsets() const { return step.bias.data || (step.mask.head && size > 1); }

  // For one head, a function from a key to its bias, or to -infinity if it is not allowed.
  auto offsets(Index member) const {
    const int64_t* const positions = row(step.key_positions, 0);
    return [mask = row(step.mask, member), mask_column = step.mask.column,
            bias = row(step.bias, member), bias_column = step.bias.column, positions,
            stride = step.key_positions.column, radius = step.radius,
            own = positions ? *row(step.query_position, 0) : 0](Index key) {
      if (mask && !mask[key * mask_column]) return -kInfinity;
      if (positions) key = radius + greater(-radius, lesser(positions[key * stride] - own, radius));
      return bias ? bias[key * bias_column] : 0.f;
    };
  }

  // Fills the tile from [key, last), leaving out the keys that no head sees, which are thus never
  // read. Returns the key to go on from.
  Index choose(Index key, Index last, Tile& tile) const {
    if (has_offsets()) {
      return choose_if(key, last, tile, [this, of_first = offsets(0)](Index n) {
        if (of_first(n) != -kInfinity) return true;
        Index member = 1;
        while (member < size && offsets(member)(n) == -kInfinity) ++member;
        return member < size;
      });
    }
    if (const uint8_t* mask = row(step.mask, 0)) {
      const Index column = step.mask.column;
      if (column == 1) {
        while (key + 8 <= last && !load<uint64_t>(mask + key)) key += 8;
      }
      return choose_if(key, last, tile, [=](Index n) { return mask[n * column] != 0; });
    }
    for (Index n = 0; n < kTileKeys; ++n) tile.key[n] = key + n;
    tile.count = lesser<Index>(kTileKeys, last - key);
    return key + tile.count;
  }

 private:
  template <class Seen>
  static REGARD_INLINE Index choose_if(Index key, Index last, Tile& tile, Seen seen) {
    Index count = 0;
    for (; key < last && count < kTileKeys; ++key) {
      tile.key[count] = key;
      count += seen(key);
    }
    tile.count = count;
    return key;
  }
};

// cap * tanh(score / cap). Near zero, where tanh() is exact only to 1e-7, it is a Taylor series:
// a large cap would multiply that error.
REGARD_INLINE Vec capped(Vec score, float cap) {
  const Vec x = score * (1.f / cap), square = x * x;
  const Vec ratio = 1.f + square * (-1.f / 3 + square * (2.f / 15 + square * (-17.f / 315)));
  return square < 0.0625f ? score * ratio : cap * tanh(x);
}

// One thread's work. It takes a group in blocks of Heads heads, the last padded with zero queries.
// A group's state is one Softmax for each block, end to end.
template <int Heads>
class GroupWorker {
 public:
  static Index state_size(Index group_size, Index value_dim) {
    return divide_up(group_size, Heads) * Softmax<Heads>::size(value_dim);
  }

  GroupWorker(const Problem& p, Scratch& scratch)
      : own_state(scratch.take(state_size(p.heads / p.kv_heads, p.value_dim))),
        dim_(p.dim), value_dim_(p.value_dim), blocks_(divide_up(p.heads / p.kv_heads, Heads)),
        queries_(scratch.take(blocks_ * Heads * whole_vectors(dim_))),
        scores_(scratch.take(blocks_ * Heads * kTileKeys)),
        spare_(scratch.take(kTileKeys * whole_vectors(greater(dim_, value_dim_)))) {
    if (queries_) clear(queries_, blocks_ * Heads * whole_vectors(dim_));
  }

  // Leaves in `state` the softmax over the keys [first, last).
  void attend(const Group& group, Index first, Index last, float* state) {
    const Step& step = group.step;
    const Reader keys(step.k, group.batch, group.kv_head, step.keys, dim_);
    const Reader values(step.v, group.batch, group.kv_head, step.keys, value_dim_);
    scale_queries(group);
    for (Index block = 0; block < blocks_; ++block) softmax(state, block).reset();
    while (first < last) {
      first = group.choose(first, last, tile_);
      if (!tile_.count) break;
      keys.read(tile_, rows_, spare_);
      for (Index n = tile_.count; n % kKeysPerVector; ++n) {
        rows_.set(n, rows_.data[0], rows_.ahead[0]);  // Any row fills the last vector.
      }
      for (Index block = 0; block < blocks_; ++block) score(block, step.cap);
      values.read(tile_, rows_, spare_);
      for (Index block = 0; block < blocks_; ++block) {
        const bool some_masked = group.has_offsets() && add_offsets(group, block);
        softmax(state, block).add(scores(block), rows_, tile_.count, some_masked);
      }
    }
  }

  void merge(float* state, float* other) const {
    for (Index block = 0; block < blocks_; ++block) {
      softmax(state, block).merge(softmax(other, block));
    }
  }

  void finish(const Group& group, float* state) const {
    const Step& step = group.step;
    for (Index member = 0; member < group.size; ++member) {
      const Index row = group.batch * step.heads + group.head(member);
      softmax(state, member / Heads)
          .finish(member % Heads, group.row(step.sinks, member), step.out + row * value_dim_,
                  step.lse ? step.lse + row : nullptr);
    }
  }

  float* const own_state;

 private:
  static constexpr int kKeysPerVector = kLanes / Heads;

  float* scores(Index block) const { return scores_ + block * Heads * kTileKeys; }

  Softmax<Heads> softmax(float* state, Index block) const {
    return {state + block * Softmax<Heads>::size(value_dim_), value_dim_};
  }

  void scale_queries(const Group& group) {
    const float scale = group.step.scale;
    for (Index member = 0; member < group.size; ++member) {
      const float* q = group.row(group.step.q, member);
      float* to = queries_ + member * whole_vectors(dim_);
      for (Index c = 0; c < dim_; c += kLanes) store(to + c, scale * FirstLanes(dim_ - c)(q + c));
    }
  }

  void score(Index block, float cap) {
    const Index dim = dim_, count = tile_.count;
    const float* queries = queries_ + block * Heads * whole_vectors(dim);
    float* to = scores(block);
    for (Index n = 0; n < count; n += kKeysPerVector) {
      Vec dots = dot_products<Heads>(queries, rows_, n, dim);
      if (cap != 0.f) dots = capped(dots, cap);
      const IntVec real = counting_from(0) < int32_t((count - n) * Heads);
      store(to + n * Heads, real ? dots : splat(-kInfinity));
    }
  }

  // Returns whether some head of the block may not see some key of the tile.
  bool add_offsets(const Group& group, Index block) {
    bool some_masked = false;
    for (Index h = 0; h < lesser<Index>(Heads, group.size - block * Heads); ++h) {
      const auto offset_of = group.offsets(block * Heads + h);
      float* to = scores(block) + h;
      for (Index n = 0; n < tile_.count; ++n, to += Heads) {
        const float offset = offset_of(tile_.key[n]);
        const bool masked = offset == -kInfinity;
        *to = masked ? offset : *to + offset;  // A masked score may be NaN.
        some_masked |= masked;
      }
    }
    return some_masked;
  }

  const Index dim_, value_dim_, blocks_;
  float *const queries_, *const scores_, *const spare_;
  Tile tile_;
  Rows rows_;
};

}  // namespace
}  // namespace regard::decode
