// The gradients, in one pass over each query's keys and then one over each key's queries.
//
// Both find an edge's weight again from its query's statistics, so nothing is kept for an edge, and
// each node's gradient is written once. With a the weight, m what dropout multiplies it by, and
// baseline = dout . out - dlse, the gradient of the score is a (m dout . v - baseline).
#pragma once

#include "edge_scores.h"

namespace regard::edges {
namespace {

// The cap guards against a huge score that the compiler rounded otherwise than in forward.
REGARD_INLINE Vec weight_of(Vec score, Vec peak, Vec share) {
  return exp(lesser(Vec{}, score - peak)) * share;
}

// dq, the notes, and each task's part of dvector.
template <class Form>
class OfQueries : Pass<Form> {
  using Base = Pass<Form>;
  using Base::heads_, Base::job_, Base::keys_, Base::tile_, Base::values_;

 public:
  OfQueries(const Job& job, Scratch& scratch)
      : Base(job, scratch, job.by_query, job.queries), dq_(scratch, keys_),
        dvector_(scratch, keys_), memory_(values_.take_runs(scratch, kEdges)),
        baselines_(scratch.take<Vec>(heads_.size)), dscores_(this->take_weights(scratch)) {}

  void operator()(Index batch, Index first, Index last, Index task) {
    dvector_.clear();
    for (Index query = first; query < last; ++query) {
      take_notes(batch, query);
      dq_.clear();
      tile_.start(query);
      while (tile_.advance([&](Index key) { return this->is_real(batch, key); })) {
        add_tile(batch, query);
      }
      dq_.write(job_.dq.at(batch, query));
    }
    if (job_.dvector) dvector_.write(job_.dvector + task * job_.heads * job_.dim);
  }

 private:
  // What the other pass needs of a query, side by side.
  REGARD_INLINE void take_notes(Index batch, Index query) {
    v_.now[0] = v_.later[0] = job_.out.at(batch, query), v_.count = 1;
    const ByHead products = v_.reduce(values_, times(job_.dout.at(batch, query)), memory_);
    const float* stats = job_.stats.at(batch, query);
    float* notes = job_.notes.at(batch, query);
    for (Index h = 0; h < heads_.size; ++h) {
      const Piece& heads = heads_[h];
      const Vec dlse = job_.dlse.data ? heads.of(job_.dlse.at(batch, query)) : Vec{};
      baselines_[h] = products.of(0, heads) - dlse;
      heads.put(notes, heads.of(stats));
      heads.put(notes + job_.heads, heads.of(stats + job_.heads));
      heads.put(notes + 2 * job_.heads, baselines_[h]);
    }
  }

  REGARD_INLINE void add_tile(Index batch, Index query) {
    tile_.find(job_.k, batch, k_), tile_.find(job_.v, batch, v_);
    const float *q = job_.q.at(batch, query), *stats = job_.stats.at(batch, query);
    const ByHead dapplied = v_.reduce(values_, times(job_.dout.at(batch, query)), memory_);
    const ByHead scores = this->scores(q, k_);
    for (Index h = 0; h < heads_.size; ++h) {
      const Piece heads = heads_[h];
      const Vec peak = heads.of(stats), share = heads.of(stats + job_.heads);
      for (Index n = 0; n < tile_.count; ++n) {
        const Index key = tile_.nodes[n];
        const Vec dweight = this->dropped(dapplied.of(n, heads), batch, heads, query, key);
        dscores_[h * kEdges + n] =
            weight_of(scores.of(n, heads), peak, share) * (dweight - baselines_[h]);
      }
    }
    this->add_own(q, k_, dscores_, dq_);
    if (Form::kHasVector && job_.dvector) this->add_vector(q, k_, dscores_, dvector_);
  }

  Neighbours k_, v_;
  Sums dq_, dvector_;
  Vec *const memory_, *const baselines_, *const dscores_;
};

// dk and dv.
template <class Form>
class OfKeys : Pass<Form> {
  using Base = Pass<Form>;
  using Base::heads_, Base::job_, Base::keys_, Base::tile_, Base::values_;

 public:
  OfKeys(const Job& job, Scratch& scratch)
      : Base(job, scratch, job.by_key, job.keys), dk_(scratch, keys_), dv_(scratch, values_),
        memory_(values_.take_runs(scratch, kEdges)), applied_(this->take_weights(scratch)),
        dscores_(this->take_weights(scratch)) {}

  void operator()(Index batch, Index first, Index last, Index /*task*/) {
    for (Index key = first; key < last; ++key) {
      dk_.clear(), dv_.clear();
      tile_.start(key);
      while (this->is_real(batch, key) && tile_.advance([](Index) { return true; })) {
        add_tile(batch, key);
      }
      dk_.write(job_.dk.at(batch, key)), dv_.write(job_.dv.at(batch, key));
    }
  }

 private:
  REGARD_INLINE void add_tile(Index batch, Index key) {
    tile_.find(job_.q, batch, q_), tile_.find(job_.dout, batch, dout_);
    tile_.find(job_.notes, batch, notes_);
    const float* k = job_.k.at(batch, key);
    const ByHead dapplied = dout_.reduce(values_, times(job_.v.at(batch, key)), memory_);
    const ByHead scores = this->scores(k, q_);
    for (Index h = 0; h < heads_.size; ++h) {
      const Piece heads = heads_[h];
      for (Index n = 0; n < tile_.count; ++n) {
        const Vec peak = notes_.read(n, heads), share = notes_.read(n, heads, job_.heads);
        const Vec weight = weight_of(scores.of(n, heads), peak, share);
        const Vec applied = this->dropped(weight, batch, heads, tile_.nodes[n], key);
        applied_[h * kEdges + n] = applied;
        dscores_[h * kEdges + n] =
            applied * dapplied.of(n, heads) - weight * notes_.read(n, heads, 2 * job_.heads);
      }
    }
    dout_.weigh(values_, kItself, applied_, dv_);
    this->add_own(k, q_, dscores_, dk_);
  }

  Neighbours q_, dout_, notes_;
  Sums dk_, dv_;
  Vec *const memory_, *const applied_, *const dscores_;
};

}  // namespace
}  // namespace regard::edges
