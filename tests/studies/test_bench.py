import re

import pytest
from rich.console import Console

from regard import RegardError
from regard.report import terminal
from regard.studies import bench
from regard.studies.bench import cases, timing
from regard.studies.bench.cases import Case, DecodeStep
from regard.studies.bench.growth import Growing
from regard.studies.bench.timing import Contest, Way, measure

SHAPE = (1, 2, 19, 8)


def table_of(monkeypatch, *suite):
    monkeypatch.setitem(bench.SUITES, "attention", suite)
    result, console = bench.bench(seconds=0.0), Console(width=100)
    with console.capture() as captured:
        console.print(terminal.benchmark(result))
    return result, captured.get()


@pytest.mark.parametrize(
    "case",
    [
        Case(SHAPE),
        Case(SHAPE, causal=True),
        Case(SHAPE, window=4),
        Case(SHAPE, causal=True, window=4),
        Case(SHAPE, window=4, globals=2),
        Case((1, 8, 150, 8), bias="alibi"),
        Case((1, 8, 150, 8), causal=True, bias="alibi"),
        Case(SHAPE, bias="t5-bias"),
        Case(SHAPE, causal=True, bias="t5-bias"),
        Case(SHAPE, dropout=0.1),
    ],
    ids=lambda case: case.name,
)
def test_both_sides_compute_the_same_thing_and_ours_is_native(case):
    timed = measure(case.contest(), 0.0)
    assert (timed["shape"], timed["backend"]) == (list(case.shape), "native")
    assert timed["error"] < 1e-4
    for times in (timed["forward"], timed["forward_backward"]):
        assert times["speedup"] == times["sdpa"] / times["regard"]


def test_a_wrong_answer_is_not_timed(monkeypatch):
    monkeypatch.setattr(cases, "attend", lambda q, k, v, *_, **__: q + k + v)
    with pytest.raises(RegardError, match="differ"):
        measure(Case(SHAPE).contest(), 0.0)


def test_a_wrong_gradient_of_the_learned_table_is_not_timed():
    contest = Case(SHAPE, bias="t5-bias").contest()
    table = contest.ours.inputs[-1]
    wrong = Way(
        lambda p: contest.ours.attend(p) + (table - table.detach()).sum(), contest.ours.inputs
    )
    with pytest.raises(RegardError, match="differ"):
        measure(Contest("wrong", SHAPE, wrong, contest.peers), 0.0)


def test_the_gain_is_over_the_fastest_peer(monkeypatch):
    out, clock = DecodeStep(SHAPE, kv_heads=1).contest().ours.attend(0.0), [0]
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])

    def taking(seconds):
        def attend(dropout):
            clock[0] += seconds
            return out

        return Way(attend)

    peers = {"slow": taking(9), "fast": taking(3), "middling": taking(4)}
    timed = measure(Contest("made up", SHAPE, taking(2), peers), 0.0)
    assert (timed["peer"], timed["forward"]["speedup"]) == ("fast", 1.5)
    assert [other["peer"] for other in timed["others"]] == ["middling", "slow"]


def test_a_decode_step_has_no_backward_and_lists_each_peer(monkeypatch):
    result, table = table_of(monkeypatch, DecodeStep((2, 4, 19, 8), kv_heads=2))
    assert result["cases"][0]["forward_backward"] is None
    assert "backward" not in table
    for peer in ("enable_gqa", "group as queries"):
        assert re.search(rf"{peer} +[\d.]+ +[\d.]+ +[\d.]+x\n", table)


@pytest.mark.parametrize(("spec", "linear"), [("sliding-window(8)", True), ("sparsemax", False)])
def test_growth_tells_linear_memory_from_quadratic(monkeypatch, spec, linear):
    result, table = table_of(monkeypatch, Growing(spec, dim=8, heads=1, tokens=(30, 300)))
    short, long = result["growth"][0]["added_bytes"]
    assert (5 * short < long < 13 * short) == linear
    assert re.search(rf"10\.0x +[\d.]+x +{long / short:.1f}x\n", table)
