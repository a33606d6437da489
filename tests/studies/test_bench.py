import re
import sys

import pytest
from rich.console import Console

from regard import RegardError
from regard.report.bench import benchmark
from regard.studies import bench
from regard.studies.bench import cases, resident, scans, timing
from regard.studies.bench.cases import Case, DecodeStep, GridCase
from regard.studies.bench.growth import Growing, GrowingScan, Stepping
from regard.studies.bench.scans import KINDS, Inputs, Scans
from regard.studies.bench.timing import Contest, Way, measure

SHAPE = (1, 2, 19, 8)


def table_of(monkeypatch, *suite):
    monkeypatch.setitem(bench.SUITES, "attention", suite)
    result, console = bench.bench(seconds=0.0), Console(width=100)
    with console.capture() as captured:
        console.print(benchmark(result))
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


def test_a_neighbourhood_is_timed_beside_its_mask():
    timed = measure(GridCase(side=6, kernel=3, heads=2, dim=8).contest(), 0.0)
    assert (timed["shape"], timed["peer"], timed["backend"]) == ([1, 2, 36, 8], "mask", "native")
    assert timed["error"] < 1e-4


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
    assert re.search(rf"10x +[\d.]+x +{long / short:.2f}x", table)


@pytest.mark.skipif(not resident.measurable(), reason="this system does not tell a resident peak")
def test_a_scans_resident_memory_holds_at_least_its_gradients(monkeypatch):
    result, table = table_of(monkeypatch, GrowingScan("mamba2", 2, dim=64, tokens=(256, 2560)))
    short, long = result["growth"][0]["resident_bytes"]
    assert short < long > 3 * 2 * 2560 * 64 * 4
    assert "Resident, MB" in table


@pytest.mark.parametrize(("spec", "growth"), [("gated-deltanet", 1), ("scaled-dot", 5)])
def test_steps_are_taken_from_caches_that_were_fed_every_token(monkeypatch, spec, growth):
    monkeypatch.setattr("regard.studies.bench.subjects._PIECE", 7)
    result, table = table_of(monkeypatch, Stepping(spec, dim=16, heads=2, tokens=(8, 40)))
    early, late = result["steps"][0]["cache_bytes"]
    assert late == growth * early > 0
    assert re.search(rf"5x +[\d.]+x +{growth}.00x\n", table)


def test_each_scan_agrees_with_its_peers_and_is_timed_beside_flash(monkeypatch):
    pytest.importorskip("transformers")
    result, table = table_of(monkeypatch, Scans((1, 2, 70, 8)))
    timed = {scan["name"]: scan for scan in result["scans"]}
    peers = {name: {peer["peer"]: peer for peer in scan["beside"]} for name, scan in timed.items()}
    assert list(timed) == list(KINDS)
    assert 0 < peers["gated-deltanet"]["torch_chunk_gated_delta_rule"]["error"] < 1e-4
    assert 0 < peers["mamba2"]["mamba2_chunk_scan, chunks of 64"]["error"] < 1e-4
    for name, scan in timed.items():
        flash = peers[name]["regard's causal flash"]
        assert flash["error"] is None
        assert flash["speedup"] == flash["forward_backward"] / scan["forward_backward"]
    yardstick = peers["kimi-delta"]["regard's gated-deltanet"]
    assert yardstick["forward_backward"] == timed["gated-deltanet"]["forward_backward"]
    assert re.search(r"torch_chunk_gated_delta_rule( +[\d.]+){3}x (faster|slower)\n", table)


def test_a_missing_peer_is_said_to_be_skipped(monkeypatch):
    for model in ("qwen3_next", "mamba2"):
        monkeypatch.setitem(sys.modules, f"transformers.models.{model}.modeling_{model}", None)
    result, table = table_of(monkeypatch, Scans(SHAPE))
    assert "pip install" in result["scans"][0]["skipped"]["torch_chunk_gated_delta_rule"]
    assert "Skipped torch_chunk_gated_delta_rule" in table


def test_a_scan_that_forgets_its_decay_is_not_timed(monkeypatch):
    pytest.importorskip("transformers")
    scan = scans.scan

    def forgetful(q, k, v, log_decay, **rest):
        return scan(q, k, v, log_decay=0 * log_decay, **rest)

    monkeypatch.setattr(scans, "scan", forgetful)
    with pytest.raises(RegardError, match="torch_chunk_gated_delta_rule differ"):
        Scans(SHAPE).measure(0.0)


def test_the_scans_have_their_layers_kinds_of_decay_and_update():
    inputs = [Inputs(kind, SHAPE) for kind in KINDS]
    kinds = [(x.gate.shape[3], x.beta is not None) for x in inputs]
    assert kinds == [(1, True), (8, True), (1, False), (8, False)]
