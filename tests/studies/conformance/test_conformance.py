from dataclasses import dataclass, field, replace

import pytest
import torch

import regard
from regard.backends import reference, sdpa
from regard.cache.growing import GrowingCache
from regard.cache.rolling import RollingCache
from regard.cache.source import SourceCache
from regard.catalog.assembly import assemble
from regard.catalog.specs import as_spec
from regard.core.dropout import Dropout
from regard.core.heads import Storage
from regard.core.memory import Memory
from regard.core.parts import Pattern
from regard.core.positions import Embedded, Transform
from regard.parts import Causal, Cross, CrossLayer, Full, PrefixLM
from regard.studies.conformance import TOLERANCE, check, sizes
from regard.studies.specimens.graphs import is_for_graphs
from regard.studies.specimens.miniature import extent
from regard.studies.specimens.stack import Stack
from regard.studies.specimens.widths import widths
from tests.catalogue import STATEFUL, small
from tests.harness import ARRANGEMENTS

BACKENDS, FUTURE, PADDING, PACKING, CACHE, REORDER, DROPS, ROUNDS, BOUND, RECORD = range(10)
ENTRIES = {entry.name: entry for entry in regard.mechanisms() if entry.name not in ARRANGEMENTS}
COMBINATIONS = [
    "sliding-window(1)",
    "sliding-window(5) + sliding-window(9) + rope(layout=interleaved, channels=8)",
    "cosine(learned=true) + rope + sliding-window(12)",
    "bahdanau(hidden=5) + multi-head + sliding-window(7)",
    "causal + rope(channels=32)",
    "luong-general + rope(base=50) + sliding-window(3)",
    "parameter-free + sliding-window(4)",
    "cross-layer(3) + grouped-query + rope + longformer(6, 2) + learned",
    "prefix-lm(30) + t5-bias + top-k(4)",
    "linear + rope + grouped-query + qk-norm + gated-output",
    "performer(24) + rope + multi-query",
    "kimi-delta(5, 7, convolution=2) + rope(channels=4) + chunkwise(16)",
    "hybrid(mamba2(groups=2), cross-layer + sliding-window(9), ratio=1) + sinusoidal",
    "hybrid(sliding-window(5), rope, ratio=2)",
    "swin(3, [3, 5, 7]) + rope-nd + grouped-query + differential",
    "axial([6, 12]) + alibi + split-kv",
    "probsparse + bahdanau + multi-query + talking-heads",
    "gat(head_dim=5) + sparsemax",
]


def failures(spec):
    return {n for n, outcome in enumerate(check(spec)) if outcome.passed is False}


@pytest.mark.parametrize("name", ENTRIES)
def test_every_entry_has_the_properties_that_it_declares(name):
    entry, (part,) = ENTRIES[name], as_spec(small(name)).parts
    assert extent(part) <= 64, "Give it smaller arguments in tests/catalogue.py."
    storage = part if isinstance(part, Storage) else None
    lossy = storage is not None and storage.exact_for() is not None
    rolls = name in STATEFUL or (isinstance(part, Pattern) and part.horizon() is not None)
    absent = {
        FUTURE: not entry.causal,
        PACKING: part.uses == "cross",
        CACHE: not entry.cached,
        REORDER: not entry.cached,
        DROPS: not (lossy and storage.drops_keys),
        ROUNDS: not lossy or storage.drops_keys,
        BOUND: not (entry.causal and (storage.drops_keys if storage else rolls)),
    }

    outcomes, count = check(part), 13 if is_for_graphs(part) else 10

    assert [o for o in outcomes if o.passed is False] == []
    assert [o.passed is None for o in outcomes] == [absent.get(n, False) for n in range(count)]
    assert ("cross" in outcomes[PADDING].detail) == entry.cross


@pytest.mark.parametrize("name", ENTRIES)
def test_every_bare_name_runs_forward_and_backward(name):
    mechanism = assemble(as_spec(name))
    for role in mechanism.roles():
        x, context = torch.randn(2, 9, 32, requires_grad=True), torch.randn(2, 11, 32)
        out = Stack(mechanism, role, 32, 4)(x, context if role == "cross" else None)
        out.square().sum().backward()
        assert out.shape == x.shape and x.grad.isfinite().all() and x.grad.any()


@pytest.mark.parametrize("spec", COMBINATIONS)
def test_combinations_have_every_property(spec):
    assert failures(spec) == set()


def test_the_outcome_names_the_backends_that_took_the_call():
    assert check("causal")[BACKENDS].detail == "causal: native, sdpa, tiled, reference"
    assert check("bahdanau + cross")[BACKENDS].detail == "cross: native, tiled, reference"


def test_a_property_that_does_not_apply_gives_the_reason():
    outcome = check("full")[FUTURE]
    assert (outcome.passed, outcome.error) == (None, None)
    assert "causal attention" in outcome.detail


@pytest.mark.parametrize(
    ("spec", "heads"),
    [("scaled-dot", 4), ("multi-query", 4), ("grouped-query", 8), ("grouped-query(7)", 14)],
)
def test_heads_share_kv_heads_in_several_groups_where_they_can(spec, heads):
    assert widths(assemble(as_spec(spec)), None, None)[1] == heads


def test_the_length_follows_the_parts():
    assert sizes.fitted(assemble(as_spec("top-k(100)")))[1] > 200


@pytest.mark.parametrize("spec", ["top-k(1000)", "prefix-lm(700)", "learned(100) + chunked(60)"])
def test_a_part_too_wide_to_prune_is_checked_in_small_with_a_notice(spec):
    with pytest.warns(regard.RegardWarning, match="so it is checked as"):
        mechanism, time = sizes.fitted(assemble(as_spec(spec)))
    assert 0 < 2 * extent(mechanism.spec.parts[-1]) < time == sizes.SHORTEST


@pytest.mark.parametrize("spec", ["learned(32)", "grouped-query(77)"])
def test_a_spec_that_the_sizes_cannot_suit_is_refused(spec):
    with pytest.raises(regard.RegardError, match=r"Check|Choose"):
        check(spec)


def test_the_check_repeats_and_leaves_the_callers_state_alone():
    state = torch.get_rng_state()
    first = check("full")
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.is_grad_enabled()
    torch.manual_seed(1)
    assert check("full") == first


@dataclass(frozen=True)
class Window(Pattern):
    """A window whose three descriptions can be made to disagree."""

    name = "window"
    allowed: int = 6
    reached: int = 6
    kept: int = 5

    def allows(self, query, key):
        return (query - key).abs() < self.allowed

    def reach(self, query):
        return [(query - self.reached + 1, query + self.reached)]

    def horizon(self):
        return self.kept


@dataclass(frozen=True)
class Mapped(Transform):
    name = "mapped"
    function: object

    def __call__(self, x, place):
        return self.function(x, place.at)


@dataclass(frozen=True)
class Scored(regard.Score):
    name = "scored"
    function: object

    def __call__(self, q, k):
        return self.function(q, k)


def test_sound_parts_of_ones_own_pass():
    by_position = Mapped(lambda x, positions: x * positions[:, None, :, None].cos())
    assert failures(Causal() + Window() + by_position) == set()


def test_a_pattern_that_lowers_to_other_keys_fails():
    # A single step goes by the definition, so it differs from a pass too.
    assert failures(Causal() + Window(reached=5)) == {BACKENDS, CACHE, REORDER, RECORD}


def test_a_cache_that_keeps_one_key_too_few_fails():
    assert failures(Causal() + Window(kept=4)) == {CACHE, REORDER}


@pytest.mark.parametrize("role", [Causal(), PrefixLM(16)], ids=str)
def test_a_transform_that_reads_the_next_token_fails(role):
    assert FUTURE in failures(role + Mapped(lambda x, _: x + x.roll(-1, 2)))


def test_a_prefix_longer_than_it_declares_fails(monkeypatch):
    monkeypatch.setattr(PrefixLM, "allows", lambda self, q, k: (k <= q) | (k <= self.length))
    with regard.use_backend("reference"):
        assert FUTURE in failures("prefix-lm")


def test_a_gradient_that_reaches_the_future_fails():
    def leak(x, _):
        return x + (x - x.detach()).roll(-1, 2)

    assert failures(Causal() + Mapped(leak)) == {FUTURE}


def test_a_transform_that_counts_slots_instead_of_positions_fails():
    by_slot = Mapped(lambda x, _: x * torch.arange(x.shape[2])[:, None].cos())
    assert failures(Causal() + by_slot) == {PADDING, PACKING, CACHE, REORDER}


def test_a_fault_that_shows_only_between_blocks_of_queries_fails():
    by_row = Scored(lambda q, k: q @ k.mT * torch.arange(q.shape[2])[:, None].cos())
    assert "on the tiled backend" in check(Full() + by_row)[BACKENDS].detail


def test_an_embedding_that_counts_slots_fails():
    @dataclass(frozen=True)
    class BySlot(Embedded):
        name = "by-slot"

        def build(self, dim):
            return lambda positions: torch.arange(positions.shape[1])[:, None].cos()

    assert failures(Causal() + BySlot()) == {PADDING, PACKING, CACHE, REORDER}


def test_the_layer_that_borrows_keys_is_checked(monkeypatch):
    def lent(self, shared, sound=regard.Attention._lent):
        memory = sound(self, shared)
        return memory and replace(memory, key_mask=None)

    monkeypatch.setattr(regard.Attention, "_lent", lent)
    assert PADDING in failures(Full() + CrossLayer())


def test_nan_fails():
    outcomes = check(Causal() + Mapped(lambda x, _: x * torch.nan))
    assert not any(outcome.passed for outcome in outcomes)
    assert "must both be finite" in outcomes[PADDING].where


def test_a_failure_names_the_first_token_that_differs():
    outcome = check(Causal() + Window(kept=4))[CACHE]
    assert "one token at a time" in outcome.detail and "horizon()" in outcome.cause
    assert outcome.where.startswith("token 9 of row 0")  # The cache first drops keys at 2 * 4 + 1.


def test_an_exception_in_a_part_is_a_failure_with_its_line():
    def only_square(q, k):
        return q @ k.mT + torch.eye(q.shape[2]) @ torch.eye(k.shape[2])

    outcome = check(Cross() + Scored(only_square))[PADDING]
    assert outcome.passed is False and outcome.cause.startswith("RuntimeError")
    assert outcome.where == f"{__file__}, line {only_square.__code__.co_firstlineno + 1}"


def test_a_choice_that_rounding_flips_is_no_failure(monkeypatch):
    """Two keys are made to tie exactly, and float64 settles the tie the other way."""

    def score(q, k):
        scores = q @ k.mT
        if k.shape[2] > 1 and torch.equal(k[:, :, 0], k[:, :, 1]) and q.dtype == torch.float64:
            ties.append(True)
            return scores * (torch.arange(k.shape[2]) > 0)
        return scores

    def tied(*arguments, trial=regard.studies.conformance.Trial):
        made = trial(*arguments)
        made.x[:, 1] = made.x[:, 0]
        return made

    ties = []
    monkeypatch.setattr("regard.studies.conformance.Trial", tied)
    assert failures(Full() + Scored(score)) == set() and ties


def test_a_backend_with_right_outputs_and_wrong_gradients_fails(monkeypatch):
    def run(call, sound=sdpa.run):
        result = sound(call)
        return result._replace(out=result.out + 0.01 * (result.out - result.out.detach()))

    monkeypatch.setattr(sdpa, "run", run)
    outcome = check("causal")[BACKENDS]
    assert outcome.passed is False and outcome.error > 10 * TOLERANCE
    assert "the gradient of x of a plain call on the sdpa backend" in outcome.detail


@pytest.mark.parametrize(("role", "cache"), [("causal", GrowingCache), ("cross", SourceCache)])
def test_a_cache_that_ignores_reordering_fails(monkeypatch, role, cache):
    monkeypatch.setattr(cache, "_select", lambda self, rows: None)
    assert failures(role) == {REORDER}


@dataclass(frozen=True)
class Lossy(Storage):
    name = "lossy"
    uses = "decoder"
    make: object
    exact: int = 10
    drops_keys: bool = field(default=False, kw_only=True)

    def new_cache(self, horizon, pinned):
        return self.make()

    def exact_for(self):
        return self.exact


class Coarse(GrowingCache):
    """Rounds every key after the tenth, and drops none."""

    def __init__(self, step):
        super().__init__()
        self.step = step

    def extend(self, new):
        rounded = (new.k / self.step).round() * self.step
        late = torch.arange(self.length, self.length + new.k.shape[2])[:, None] >= 10
        return super().extend(Memory(rounded.where(late, new.k), new.v, new.key_mask))


def test_a_lossy_cache_is_held_to_what_it_declares():
    assert failures(Lossy(lambda: Coarse(1 / 4))) == set()
    assert failures(Lossy(lambda: Coarse(1 / 4), exact=11)) == {CACHE}
    assert failures(Lossy(lambda: Coarse(1))) == {ROUNDS}
    assert BOUND in failures(Lossy(lambda: Coarse(1 / 4), drops_keys=True))
    assert failures(Lossy(lambda: RollingCache(10), drops_keys=True)) == {DROPS}


def test_recorded_weights_that_leave_out_dropout_fail(monkeypatch):
    def weights(call, sound=reference.weights):
        with monkeypatch.context() as patch:
            patch.setattr(Dropout, "__call__", lambda self, weights, tile: weights)
            return sound(call)

    monkeypatch.setattr(reference, "weights", weights)
    assert failures("causal") == {RECORD}
