// One query head of one sequence: its tensors, which keys each query may see, and its dropout.
#pragma once

#include "simd.h"

namespace regard {
namespace {

struct Span {
  Index first, last;  // [first, last)

  bool empty() const { return first >= last; }
  Index size() const { return last - first; }
  Span within(Span other) const { return {greater(first, other.first), lesser(last, other.last)}; }
  bool operator==(Span other) const { return first == other.first && last == other.last; }
  bool covers(Span other) const { return first <= other.first && other.last <= last; }

  Span hull(Span other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {lesser(first, other.first), greater(last, other.last)};
  }
};

template <class T>
struct Rows {
  T* data;
  Index stride;

  Rows(const View<T>& view, Index batch, Index head)
      : data(view.data ? view.data + batch * view.batch + head * view.head : nullptr),
        stride(view.row) {}
  T* operator[](Index row) const { return data + row * stride; }
  explicit operator bool() const { return data != nullptr; }
};

// A 32-bit mixing function, for numbers or vectors. core/dropout.py computes the same one.
template <class T>
REGARD_INLINE T scramble(T x) {
  x = (x ^ (x >> 16)) * 0x21f0aaadu;
  x = (x ^ (x >> 15)) * 0x735a2d97u;
  return x ^ (x >> 15);
}

struct Head {
  const Problem& problem;
  const Index batch, head, kv_head;
  const Rows<const float> q, k, v, vector, bias;
  const Rows<const int32_t> ranges;
  const Rows<const uint8_t> key_mask, mask;
  const Rows<float> out, stats;
  const Rows<const int32_t> spans;
  Span real;  // From the first key that is not padding to the last.

  Head(const Problem& p, Index b, Index h)
      : problem(p), batch(b), head(h), kv_head(h / (p.heads / p.kv_heads)),
        q(p.q, b, h), k(p.k, b, kv_head), v(p.v, b, kv_head), vector(p.vector, b, h),
        bias(p.bias, b, h), ranges(p.ranges, b, h), key_mask(p.key_mask, b, h),
        mask(p.mask, b, h), out(p.out, b, h), stats(p.stats, b, h), spans(p.spans, b, h),
        real{0, p.keys} {
    while (!real.empty() && padding(real.first)) ++real.first;
    while (!real.empty() && padding(real.last - 1)) --real.last;
  }

  bool padding(Index key) const { return key_mask && !key_mask.data[key]; }

  bool any_padding(Span keys) const {
    return key_mask && memchr(key_mask.data + keys.first, 0, keys.size());
  }

  // No key outside this span is allowed to the query.
  Span reach(Index query) const {
    Span keys = real;
    if (ranges) keys = keys.within({ranges[query][0], ranges[query][1]});
    if (problem.causal) keys = keys.within({0, query + 1 + problem.keys - problem.queries});
    return keys;
  }

  // Writes the query's bias for each of `keys`, and -infinity where the key is not allowed.
  // Fills `to` up to `width` with -infinity. Returns false if the masks allow no key.
  bool offsets(Index query, Span keys, float* __restrict to, Index width) const {
    const Span open = reach(query).within(keys);
    for (Index n = 0; n < width; n += kLanes) store(to + n, splat(-kInfinity));
    if (open.empty()) return false;
    const Index count = open.size();
    to += open.first - keys.first;
    if (bias) {
      const Index step = problem.bias.column;
      const float* from = bias[query] + open.first * step;
      if (step == 1) {
        copy_scaled(to, 1.f, from, count);
      } else {
        for (Index n = 0; n < count; ++n) to[n] = from[n * step];
      }
    } else {
      clear(to, count);
    }
    if (key_mask && !forbid(to, key_mask.data + open.first, 1, count)) return false;
    if (!mask) return true;
    const Index step = problem.mask.column;
    const uint8_t* allowed = mask[query] + open.first * step;
    return step == 1 ? forbid(to, allowed, 1, count) : forbid(to, allowed, step, count);
  }

  bool drops() const { return problem.drop_below > 0; }

  uint32_t row_hash(Index query) const {
    const uint32_t index = batch * problem.heads + head;
    const uint32_t of_head = scramble(scramble(uint32_t(problem.seed)) + index);
    return scramble(of_head ^ uint32_t(query));
  }

  // What dropout multiplies each weight by. Backward gets the same answer with no mask stored.
  Vec kept(BitVec row_hashes, IntVec keys) const {
    const BitVec hash = scramble(row_hashes ^ ((BitVec)keys * 0x9e3779b1u));
    return hash < uint32_t(problem.drop_below) ? Vec{} : splat(problem.keep_scale);
  }

 private:
  static REGARD_INLINE bool forbid(float* __restrict to, const uint8_t* allowed, Index step,
                                   Index count) {
    uint8_t any = 0;
    for (Index n = 0; n < count; ++n) {
      to[n] = allowed[n * step] ? to[n] : -kInfinity;
      any |= allowed[n * step];
    }
    return any;
  }
};

// A head in the backward pass, as one split of its keys sees it.
struct HeadGradient : Head {
  const Index split;
  const Rows<const float> dout, dlse;
  const Rows<float> dq, dk, dv, dbias, dvector;
  const bool first_of_group;  // Later heads of a group add to the dk and dv that it wrote.

  HeadGradient(const Problem& p, Index b, Index h, Index s)
      : Head(p, b, h), split(s), dout(p.dout, b, h), dlse(p.dlse, b, h), dq(own(p.dq)),
        dk(p.dk, b, kv_head), dv(p.dv, b, kv_head), dbias(p.dbias, b, h), dvector(own(p.dvector)),
        first_of_group(h % (p.heads / p.kv_heads) == 0) {}

  // This split's copy of a gradient.
  template <class T>
  Rows<T> own(const View<T>& copies) const {
    return {copies, split * problem.batch + batch, head};
  }

  // What softmax's gradient subtracts from each dout . v: their mean under the weights, less dlse.
  float expected(Index query) const {
    return dot(dout[query], out[query], problem.value_dim) - (dlse ? *dlse[query] : 0.f);
  }

  void clear_keys(Span keys) const {
    for (Index key = keys.first; first_of_group && key < keys.last; ++key) {
      clear(dk[key], problem.dim);
      clear(dv[key], problem.value_dim);
    }
  }
};

// The score with its offset. A masked score is replaced, not added to: it may be NaN.
REGARD_INLINE Vec offset_score(Vec score, Vec offset) {
  return offset == -kInfinity ? offset : score + offset;
}

// While every key is masked the largest score is -infinity, and subtracting it would give NaN.
REGARD_INLINE Vec finite_peak(Vec peak) { return peak == -kInfinity ? Vec{} : peak; }

REGARD_INLINE Vec reciprocal_or_zero(Vec sum) { return sum == 0.f ? Vec{} : 1.f / sum; }

}  // namespace
}  // namespace regard
