"""The cases of `regard bench gpu`, shrunk to run on a CPU."""

from dataclasses import replace

import pytest
import torch

from regard import RegardError
from regard.report.bench.gpu import table
from regard.studies.bench.gpu import CASES, timing
from regard.studies.bench.gpu.pairwise import Pairs, _Given
from regard.studies.bench.timing import Contest, Way
from tests.workbench import refusal


def shrunk(case):
    queries = case.queries and min(case.queries, 9)
    sizes = {"queries": queries, "kv_heads": case.kv_heads and 2, "window": case.window and 7}
    return _Given(replace(case, shape=(2, 4, 40, 16), **sizes), torch.device("cpu"))


@pytest.mark.parametrize(
    "case", [c for c in CASES if isinstance(c, Pairs) and not c.cap], ids=lambda case: case.name
)
def test_the_peer_does_the_same_work(case, monkeypatch):
    """The mask that SDPA gets is written out from the two functions that FlexAttention gets."""
    monkeypatch.setattr(timing, "seconds_of", lambda work: work() is None or 1.0)
    given = shrunk(case)
    contest = Contest(case.name, case.shape, given.by_regard(), {"SDPA": given.by_sdpa()["SDPA"]})
    measured = timing.measure(contest, 0)
    assert [peer["peer"] for peer in measured["peers"]] == ["SDPA"], measured["skipped"]
    table({"suite": "gpu", "card": "", "versions": {}, "cases": [measured]})


def test_a_peer_that_disagrees_ends_the_benchmark():
    ours = shrunk(CASES[0]).by_regard()
    other = Way(lambda rate: ours.attend(rate) * 1.1, ours.inputs)
    with pytest.raises(RegardError, match="regard and other differ"):
        timing.measure(Contest("full", (), ours, {"other": other}), 0)


def test_it_is_refused_without_a_gpu():
    assert "needs a CUDA device" in refusal("bench", "gpu")
