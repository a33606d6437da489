import re
import sys
from types import SimpleNamespace

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa

from regard import RegardError
from regard.studies.bench import race, resident
from regard.studies.bench.cases import attention, flex, scans, translate
from regard.studies.bench.cases.attention import Case, DecodeStep, GridCase
from regard.studies.bench.cases.growth import Growing, GrowingScan, Stepping
from regard.studies.bench.cases.scans import KINDS, Inputs, ScanCase
from regard.studies.bench.race import Race, Runner
from regard.studies.bench.standings import summary
from regard.studies.bench.timing import Contest, Way, runners
from tests.races import entrants, once

SHAPE = (1, 2, 19, 8)


def made_up(name, **settings):
    return SimpleNamespace(group="made up", name=name, race=lambda: Race(**settings))


@pytest.fixture
def taking(monkeypatch):
    """Runners that take these seconds in turn, by a clock that nothing else moves."""
    clock = [0.0]
    monkeypatch.setattr(race, "time", SimpleNamespace(perf_counter=lambda: clock[0]))

    def runner(name, role, *seconds, **options):
        left = iter(seconds * 9)

        def run(turn):
            clock[0] += next(left)

        return Runner(name, run, role, **options)

    return runner


@pytest.mark.parametrize(
    "case",
    [
        Case("", SHAPE),
        Case("", SHAPE, causal=True, backward=False),
        Case("", SHAPE, window=4),
        Case("", SHAPE, causal=True, window=4),
        Case("", SHAPE, window=4, globals=2),
        Case("", SHAPE, causal=True, window=4, globals=2),
        Case("", (1, 8, 150, 8), bias="alibi"),
        Case("", (1, 8, 150, 8), causal=True, bias="alibi"),
        Case("", SHAPE, bias="t5-bias"),
        Case("", SHAPE, causal=True, bias="t5-bias"),
        Case("", SHAPE, dropout=0.1),
        GridCase(side=6, kernel=3, heads=2, dim=8),
        DecodeStep((2, 4, 19, 8), kv_heads=2, layers=2),
    ],
    ids=lambda case: case.name,
)
def test_both_sides_compute_the_same_thing_and_ours_is_native(case):
    timed = once(case)
    assert timed["backend"] == "native" and timed["peer"].startswith("SDPA")
    assert all(peer["error"] < 1e-4 for peer in timed["entrants"][1:])


@pytest.mark.parametrize(
    ("settings", "pairs"),
    [({}, 25), ({"causal": True}, 15), ({"window": 2}, 13), ({"window": 2, "causal": True}, 9)],
)
def test_only_the_pairs_that_meet_count_as_work(settings, pairs):
    assert Case("", (3, 2, 5, 8), **settings).race().flops == 3 * 2 * pairs * 12 * 8


def test_a_wrong_answer_is_not_timed(monkeypatch):
    monkeypatch.setattr(attention, "attend", lambda q, k, v, *_, **__: q + k + v)
    with pytest.raises(RegardError, match="regard and SDPA differ"):
        Case("", SHAPE).race()


def test_a_wrong_gradient_is_not_timed():
    x = torch.ones(3, requires_grad=True)
    contest = Contest("", [3], Way(lambda _: 2 * x - x.detach(), [x]), {"peer": Way(lambda _: +x)})
    assert runners(contest, "", backward=False)[1].error == 0
    with pytest.raises(RegardError, match="differ"):
        runners(contest, "", backward=True)


def test_the_gain_is_over_the_fastest_peer_and_never_an_aside(taking):
    field = [
        taking("regard", "regard", 1, 2, 5),
        taking("other", "aside", 1, same_work=False),
        taking("slow", "peer", 9),
        taking("fast", "peer", 3),
    ]
    timed = once(made_up("", runners=field, flops=1e9), rounds=3)
    ours, *others = timed["entrants"]
    assert (timed["peer"], timed["gain"], timed["rounds"]) == ("fast", 1.5, 3)
    assert ours["seconds"] == {"value": 2, "low": 1.5, "high": 3.5}
    assert [(e["name"], e["share"]) for e in others] == [
        ("fast", 1 / 3),
        ("slow", 1 / 9),
        ("other", None),
    ]


@pytest.mark.parametrize(("read", "bound", "share"), [(1e7, "fma", 0.25), (2e8, "memory", 0.5)])
def test_the_share_is_of_the_peak_that_binds(taking, read, bound, share):
    timed = once(made_up("", runners=[taking("regard", "regard", 4)], flops=1e9, bytes=read))
    assert (timed["bound"], timed["entrants"][0]["share"], timed["gain"]) == (bound, share, None)


def test_the_summary_counts_the_cases_that_are_lost(taking):
    found = [
        once(made_up(name, runners=[taking("regard", "regard", 2), taking("p", "peer", seconds)]))
        for name, seconds in (("won", 16), ("lost", 1))
    ]
    told = summary("made up", found)
    assert told["geometric_mean"] == pytest.approx(2)
    assert (told["worst"], told["worst_case"]) == (0.5, "lost")


def test_the_runners_alternate_at_every_turn():
    order = []
    field = [Runner(name, lambda turn, name=name: order.append(f"{name}{turn}")) for name in "abc"]
    Race(field, turns=2, least_rounds=1).run(0)
    assert order == ["a0", "b0", "c0", "a1", "c1", "b1"]


@pytest.mark.skipif(not resident.measurable(), reason="this system does not tell a resident peak")
def test_each_runners_memory_is_its_own():
    field = [Runner("", lambda _, size=size: torch.ones(size)) for size in (10**7, 10)]
    large, small = (record.memory_bytes for record in Race(field, least_rounds=1).run(0))
    assert small < 1e7 and 3e7 < large < 5e7


def test_flex_attention_has_the_same_window_and_its_compile_time_apart(monkeypatch):
    def densely(q, k, v, block_mask):  # Compiling the real one takes half a minute.
        at = torch.arange(q.shape[2])
        return sdpa(q, k, v, block_mask.mask_mod(0, 0, at[:, None], at))

    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    monkeypatch.setattr("torch.nn.attention.flex_attention.flex_attention", densely)
    timed = once(Case("", SHAPE, causal=True, window=4, backward=False))
    for block in flex.BLOCKS:
        entrant = entrants(timed)[f"FlexAttention, blocks of {block}"]
        assert entrant["error"] < 1e-4 and entrant["compile_seconds"] > 0


def test_flex_attention_is_skipped_if_it_does_not_compile(monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("No working C++ compiler found\nand a long trace")

    monkeypatch.setattr(torch, "compile", refuse)
    timed = once(Case("", SHAPE, window=4, backward=False))
    assert re.search("compiler found. It needs g", timed["skipped"]["FlexAttention"])
    assert timed["peer"] == "SDPA, mask"


def facts(case, name):
    return [entrant["facts"][name] for entrant in once(case)["entrants"]]


@pytest.mark.parametrize(
    ("kind", "spec", "linear"),
    [
        (Growing, "sliding-window(8)", True),
        (Growing, "sparsemax", False),
        (GrowingScan, "mamba2", True),
    ],
)
def test_growth_tells_linear_memory_from_quadratic(kind, spec, linear):
    short, long = facts(kind(spec, dim=8, heads=1, tokens=(30, 300)), "tensor_bytes")
    assert (4 * short < long < 13 * short) == linear


@pytest.mark.parametrize(("spec", "growth"), [("gated-deltanet", 1), ("scaled-dot", 5)])
def test_steps_are_taken_from_caches_that_were_fed_every_token(monkeypatch, spec, growth):
    monkeypatch.setattr("regard.studies.bench.scaling.subjects._PIECE", 7)
    early, late = facts(Stepping(spec, dim=16, heads=2, tokens=(8, 40)), "cache_bytes")
    assert late == growth * early > 0


def test_each_scan_agrees_with_its_peers_and_has_its_yardstick():
    pytest.importorskip("transformers")
    found = {kind: entrants(once(ScanCase(kind, (1, 2, 70, 8)))) for kind in KINDS}
    assert 0 < found["gated-deltanet"]["transformers"]["error"] < 1e-4
    assert 0 < found["mamba2"]["transformers, chunks of 64"]["error"] < 1e-4
    assert found["gated-deltanet"]["regard's causal flash"]["share"] is None
    assert found["kimi-delta"]["regard's gated-deltanet"]["role"] == "aside"
    assert found["gla"]["regard's chunks in PyTorch"]["error"] < 1e-4


def test_a_missing_peer_is_said_to_be_skipped(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers.models.qwen3_next.modeling_qwen3_next", None)
    timed = once(ScanCase("gated-deltanet", SHAPE))
    assert "pip install" in timed["skipped"]["transformers"] and timed["gain"] is None


def test_a_scan_that_forgets_its_decay_is_not_timed(monkeypatch):
    pytest.importorskip("transformers")
    scan = scans.scan

    def forgetful(q, k, v, log_decay, **rest):
        return scan(q, k, v, log_decay=0 * log_decay, **rest)

    monkeypatch.setattr(scans, "scan", forgetful)
    with pytest.raises(RegardError, match="transformers differ"):
        ScanCase("gated-deltanet", SHAPE).race()


def test_the_scans_have_their_layers_kinds_of_decay_and_update():
    inputs = [Inputs(kind, SHAPE) for kind in KINDS]
    kinds = [(x.gate.shape[3], x.beta is not None) for x in inputs]
    assert kinds == [(1, True), (8, True), (1, False), (8, False)]


@pytest.mark.parametrize("int8", [False, True])
def test_translations_that_only_begin_alike_do_not_agree(int8):
    translate._check("peer", [[1, 2, 3]], [[1, 2, 3]], int8)
    with pytest.raises(RegardError, match="only 20%"):
        translate._check("peer", [[1, 8, 9]], [[1, 2, 3]], int8)
