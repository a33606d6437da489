from dataclasses import dataclass

import pytest
import torch

import regard
from regard.backends import sdpa
from regard.cache.growing import GrowingCache
from regard.cache.source import SourceCache
from regard.core.dropout import Dropout
from regard.core.parts import Pattern, Transform
from regard.layers import record
from regard.parts import Causal
from regard.studies.conformance import TOLERANCE, check

BACKENDS, FUTURE, PADDING, PACKING, CACHE, REORDER, RECORD = range(7)
EMBEDDED = ("sinusoidal", "learned")
COMBINATIONS = [
    "sliding-window(1)",
    "sliding-window(5) + sliding-window(9) + rope(layout=interleaved, channels=8)",
    "cosine(learned=true) + rope + sliding-window(12)",
    "bahdanau(hidden=5) + multi-head + sliding-window(7)",
    "luong-general + rope(base=50) + sliding-window(3)",
    "parameter-free + sliding-window(4)",
]


def verdicts(spec):
    return [outcome.passed for outcome in check(spec)]


def failures(spec):
    return {n for n, passed in enumerate(verdicts(spec)) if passed is False}


@pytest.mark.parametrize(
    "entry", [e for e in regard.mechanisms() if e.name not in EMBEDDED], ids=lambda e: e.name
)
def test_every_entry_has_the_properties_that_it_declares(entry):
    expected = [True] * 7
    if not entry.causal:
        expected[FUTURE] = None
    if not entry.cached:
        expected[CACHE] = expected[REORDER] = None
    if entry.name == "cross":
        expected[PACKING] = None

    outcomes = check(entry.name)

    assert [outcome.passed for outcome in outcomes] == expected, outcomes
    assert ("cross" in outcomes[PADDING].detail) == entry.cross


@pytest.mark.parametrize("spec", COMBINATIONS)
def test_combinations_have_every_property(spec):
    outcomes = check(spec)
    assert all(outcome.passed and outcome.error <= TOLERANCE for outcome in outcomes), outcomes


def test_the_outcome_names_the_backends_that_took_the_call():
    assert check("causal")[BACKENDS].detail == "causal: native, sdpa, reference"
    assert check("bahdanau + cross")[BACKENDS].detail == "cross: native, reference"


def test_a_property_that_does_not_apply_gives_the_reason():
    outcome = check("full")[FUTURE]
    assert (outcome.passed, outcome.error) == (None, None)
    assert "causal attention" in outcome.detail


@pytest.mark.parametrize("name", EMBEDDED)
def test_nothing_applies_to_a_position_scheme_of_the_embeddings(name):
    assert all(outcome.passed is None and name in outcome.detail for outcome in check(name))


def test_a_window_too_wide_to_prune_gets_a_notice(monkeypatch):
    monkeypatch.setattr("regard.studies.conformance._LONGEST", 70)
    with pytest.warns(regard.RegardWarning, match="covers all 70 tokens"):
        check("full + sliding-window(70)")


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
        return query - self.reached + 1, query + self.reached

    def horizon(self):
        return self.kept


@dataclass(frozen=True)
class Mapped(Transform):
    name = "mapped"
    function: object

    def __call__(self, x, positions):
        return self.function(x, positions)


def test_sound_parts_of_ones_own_pass():
    by_position = Mapped(lambda x, positions: x * positions[:, None, :, None].cos())
    assert all(verdicts(Causal() + Window() + by_position))


def test_a_pattern_that_lowers_to_other_keys_fails():
    assert failures(Causal() + Window(reached=5)) == {BACKENDS, RECORD}


def test_a_cache_that_keeps_one_key_too_few_fails():
    assert failures(Causal() + Window(kept=4)) == {CACHE, REORDER}


def test_a_transform_that_reads_the_next_token_fails():
    assert FUTURE in failures(Causal() + Mapped(lambda x, _: x + x.roll(-1, 2)))


def test_a_gradient_that_reaches_the_future_fails():
    def leak(x, _):
        return x + (x - x.detach()).roll(-1, 2)

    assert failures(Causal() + Mapped(leak)) == {FUTURE}


def test_a_transform_that_counts_slots_instead_of_positions_fails():
    by_slot = Mapped(lambda x, _: x * torch.arange(x.shape[2])[:, None].cos())
    assert failures(Causal() + by_slot) == {PADDING, PACKING, CACHE, REORDER}


def test_nan_fails():
    assert verdicts(Causal() + Mapped(lambda x, _: x * torch.nan)) == [False] * 7


def test_a_backend_with_right_outputs_and_wrong_gradients_fails(monkeypatch):
    def run(call, sound=sdpa.run):
        out = sound(call)
        return out + 0.01 * (out - out.detach())

    monkeypatch.setattr(sdpa, "run", run)
    outcome = check("causal")[BACKENDS]
    assert (outcome.passed, outcome.detail) == (False, "causal: sdpa")
    assert outcome.error > 10 * TOLERANCE


@pytest.mark.parametrize(("role", "cache"), [("causal", GrowingCache), ("cross", SourceCache)])
def test_a_cache_that_ignores_reordering_fails(monkeypatch, role, cache):
    monkeypatch.setattr(cache, "_select", lambda self, rows: None)
    assert failures(role) == {REORDER}


def test_recorded_weights_that_leave_out_dropout_fail(monkeypatch):
    class WithoutDropout:
        def weights(call, sound=record.reference.weights):
            with monkeypatch.context() as patch:
                patch.setattr(Dropout, "__call__", lambda self, weights: weights)
                return sound(call)

    monkeypatch.setattr(record, "reference", WithoutDropout)
    assert failures("causal") == {RECORD}
