// The short causal convolution and its SiLU, as backends/convolution.py defines them.
//
// A row's real tokens are numbered from 0, and its history from -1 downwards, so that padding is
// never read. A task is a block of those numbers and a slab of the channels.
#pragma once

#include "fused.h"

namespace regard::fused {
namespace {

struct Convolution {
  Threads threads;
  Index batch, time, channels, width;
  Rows<const float> x, weight, bias, history;
  Rows<const uint8_t> key_mask;
  Rows<const int64_t> segments;
  Rows<float> y, next_history;
  Rows<float> dx, dweight, dbias, dhistory;
};

constexpr Index kBlockTokens = 128;
constexpr Index kSlab = 512;  // The rows that one token needs then stay in the first-level cache.
alignas(64) constexpr float kZeros[kSlab] = {};

// What all the tasks of a call read.
struct Plan {
  const Convolution& job;
  const Index blocks, slabs, tasks, filter_size;
  Scratch scratch;
  float* filter;           // For each vector of channels, its taps and then its bias.
  Index* order = nullptr;  // For each row, the count of real tokens, their times, then the others'.

  explicit Plan(const Convolution& job)
      : job(job),
        blocks(greater<Index>(1, divide_up(job.time, kBlockTokens))),
        slabs(divide_up(job.channels, kSlab)),
        tasks(job.batch * blocks * slabs),
        filter_size(whole_vectors(job.channels) * (job.width + 1)) {
    filter = scratch.take(filter_size);
    if (job.key_mask) order = scratch.take<Index>(job.batch * (job.time + 1));
    if (scratch.failed) return;
    clear(filter, filter_size);
    for (Index c = 0; c < job.channels; ++c) {
      float* const taps = filter + place_of(c);
      for (Index tap = 0; tap < job.width; ++tap) taps[tap * kLanes] = job.weight.at(c)[tap];
      if (job.bias) taps[job.width * kLanes] = job.bias.data[c];
    }
    for (Index b = 0; order && b < job.batch; ++b) {
      Index* const row = order + b * (job.time + 1);
      Index front = 0, back = job.time;
      for (Index t = 0; t < job.time; ++t) row[job.key_mask.at(b)[t] ? ++front : back--] = t;
      row[0] = front;
    }
  }

  Index place_of(Index channel) const {
    return channel / kLanes * kLanes * (job.width + 1) + channel % kLanes;
  }
};

// `Width` is the job's, so that the loops over taps unroll, or 0 for any.
template <int Width>
class ConvolutionTask {
 public:
  // In backward, dz for the latest `width` tokens; then a pointer for each tap.
  static Index bytes(Index width) { return width * (kSlab * sizeof(float) + sizeof(float*)); }

  ConvolutionTask(const Plan& plan, Index task, void* memory)
      : job_(plan.job),
        width_(job_.width),
        b_(task / plan.slabs / plan.blocks),
        column_(task % plan.slabs * kSlab),
        columns_(lesser(kSlab, job_.channels - column_)),
        order_(plan.order ? plan.order + b_ * (job_.time + 1) : nullptr),
        count_(order_ ? order_[0] : job_.time),
        first_(task / plan.slabs % plan.blocks * kBlockTokens),
        last_(lesser(first_ + kBlockTokens, job_.time)),
        filter_(plan.filter + plan.place_of(column_)),
        ring_(static_cast<float*>(memory)),
        taps_(reinterpret_cast<const float**>(ring_ + width_ * kSlab)) {}

  void forward() {
    for (Index n = first_; n < lesser(last_, count_); ++n) {
      aim_at_inputs(n);
      float* const y = row(job_.y, n);
      each_vector(columns_, [&](Index c, Index lanes) REGARD_INLINED {
        const Vec z = filtered(bias(c), c, lanes);
        store(y + c, z * sigmoid(z), lanes);
      });
    }
    clear_padding(job_.y);
    for (Index n = 0; first_ == 0 && n < past(); ++n) {
      copy_scaled(job_.next_history.at(b_, n) + column_, 1.f, input(count_ - past() + n), columns_);
    }
  }

  // `sums`, laid out as the filter is, gets this block's part of the filter's gradient.
  void backward(float* sums) {
    sums += column_ * (width() + 1);
    clear(sums, whole_vectors(columns_) * (width() + 1));
    const Index begin = first_ == 0 && job_.dhistory ? -past() : first_;
    const Index end = lesser(last_, count_);
    // An input's gradient is whole once the tokens after it are done, some in the next block.
    for (Index n = first_; n < end + past(); ++n) {
      if (n < count_) through_silu(n, n < end ? sums : nullptr);
      if (n - past() >= begin) to_input(n - past());
    }
    clear_padding(job_.dx);
  }

 private:
  Index width() const { return Width ? Width : width_; }
  Index past() const { return width() - 1; }
  Index time_of(Index n) const { return order_ ? order_[n + 1] : n; }
  Index segment_of(Index n) const { return n < 0 ? -1 : job_.segments.at(b_)[time_of(n)]; }
  bool joined(Index m, Index n) const { return !job_.segments || segment_of(m) == segment_of(n); }
  float* dz(Index n) const { return ring_ + n % width() * kSlab; }

  template <class T>
  T* row(const Rows<T>& rows, Index n) const { return rows.at(b_, time_of(n)) + column_; }

  const float* input(Index n) const {
    if (n >= 0) return row(job_.x, n);
    return job_.history ? job_.history.at(b_, past() + n) + column_ : kZeros;
  }

  void aim_at_inputs(Index n) {
    for (Index tap = 0, m = n - past(); tap < width(); ++tap, ++m) {
      taps_[tap] = joined(m, n) ? input(m) : kZeros;
    }
  }

  REGARD_INLINE Vec bias(Index c) const {
    return load(filter_ + c * (width() + 1) + width() * kLanes);
  }

  REGARD_INLINE Vec filtered(Vec sum, Index c, Index lanes) const {
    for (Index tap = 0; tap < width(); ++tap) {
      sum += load(filter_ + c * (width() + 1) + tap * kLanes) * load(taps_[tap] + c, lanes);
    }
    return sum;
  }

  // Finds dz, the gradient ahead of the SiLU. Computing z again costs less than having kept it.
  void through_silu(Index n, float* sums) {
    aim_at_inputs(n);
    const float* const dy = job_.y ? row(job_.y, n) : kZeros;
    float* const to = dz(n);
    each_vector(columns_, [&](Index c, Index lanes) REGARD_INLINED {
      const Vec z = filtered(bias(c), c, lanes);
      const Vec gradient = load(dy + c, lanes) * silu_slope(z, sigmoid(z));
      store(to + c, gradient);
      if (!sums) return;
      float* const sum = sums + c * (width() + 1);
      for (Index tap = 0; tap < width(); ++tap) {
        add_to(sum + tap * kLanes, gradient * load(taps_[tap] + c, lanes), kLanes);
      }
      add_to(sum + width() * kLanes, gradient, kLanes);
    });
  }

  void to_input(Index m) {
    for (Index tap = 0, n = m + past(); tap < width(); ++tap, --n) {
      taps_[tap] = 0 <= n && n < count_ && joined(m, n) ? dz(n) : kZeros;
    }
    const Index kept = m - (count_ - past());  // Its place in the next history.
    const float* const carried =
        job_.next_history && kept >= 0 ? job_.next_history.at(b_, kept) + column_ : kZeros;
    float* const to = m >= 0 ? row(job_.dx, m) : job_.dhistory.at(b_, past() + m) + column_;
    each_vector(columns_, [&](Index c, Index lanes) REGARD_INLINED {
      store(to + c, filtered(load(carried + c, lanes), c, lanes), lanes);
    });
  }

  void clear_padding(const Rows<float>& rows) const {
    for (Index n = greater(first_, count_); n < last_; ++n) clear(row(rows, n), columns_);
  }

  const Convolution& job_;
  const Index width_, b_, column_, columns_;
  const Index* const order_;
  const Index count_, first_, last_;
  const float* const filter_;
  float* const ring_;
  const float** const taps_;
};

template <class Play>
bool each_task(const Plan& plan, Play play) {
  const Convolution& job = plan.job;
  const Index numbers = job.batch * job.time * job.channels;
  const Index bytes = ConvolutionTask<0>::bytes(job.width);
  return !plan.scratch.failed &&
         share(job.threads, numbers, plan.tasks, bytes, [&](Index n, void* memory) {
           if (job.width == 4) return play(ConvolutionTask<4>(plan, n, memory), n);
           play(ConvolutionTask<0>(plan, n, memory), n);
         });
}

bool forward(const Convolution& job) {
  return each_task(Plan(job), [](auto task, Index) { task.forward(); });
}

bool backward(const Convolution& job) {
  Plan plan(job);
  const Index parts = job.batch * plan.blocks, size = plan.filter_size;
  float* const sums = plan.scratch.take(greater<Index>(1, parts) * size);
  if (!each_task(plan, [&](auto task, Index n) { task.backward(sums + n / plan.slabs * size); })) {
    return false;
  }
  if (parts == 0) clear(sums, size);
  add_up(sums, parts, size);
  for (Index c = 0; c < job.channels; ++c) {
    const float* const taps = sums + plan.place_of(c);
    for (Index tap = 0; tap < job.width; ++tap) job.dweight.at(c)[tap] = taps[tap * kLanes];
    if (job.dbias) job.dbias.data[c] = taps[job.width * kLanes];
  }
  return true;
}

}  // namespace
}  // namespace regard::fused
