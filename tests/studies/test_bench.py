import pytest

from regard import RegardError
from regard.studies import bench
from regard.studies.bench import Case, measure

SHAPE = (1, 2, 19, 8)


@pytest.mark.parametrize(
    "case",
    [
        Case(SHAPE),
        Case(SHAPE, causal=True),
        Case(SHAPE, window=4),
        Case(SHAPE, causal=True, window=4),
        Case(SHAPE, dropout=0.1),
    ],
    ids=lambda case: case.name,
)
def test_both_sides_compute_the_same_thing_and_ours_is_native(case):
    timed = measure(case, 0.0)
    assert (timed["shape"], timed["backend"]) == (list(SHAPE), "native")
    assert timed["error"] < 1e-4
    for timing in (timed["forward"], timed["forward_backward"]):
        assert timing["speedup"] == timing["sdpa"] / timing["regard"]


def test_a_wrong_answer_is_not_timed(monkeypatch):
    monkeypatch.setattr(bench, "attend", lambda q, k, v, *_, **__: q + k + v)
    with pytest.raises(RegardError, match="differ"):
        measure(Case(SHAPE), 0.0)
