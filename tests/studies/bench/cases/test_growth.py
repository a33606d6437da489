import pytest

from regard.studies.bench.cases.growth import Growing, GrowingScan, Stepping
from tests.races import once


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
