import pytest

from regard.studies.bench.scaling.crossings import crossings

LENGTHS = [10, 100, 1000, 10000]
GAP = {"cause": "time", "message": "It took too long."}


def found(a, b, measure="train_seconds", spread=1.0):
    def series(name, values):
        points = [
            GAP if v is None else {"value": v, "low": v / spread, "high": v * spread}
            for v in values
        ]
        return {"name": name, "points": {measure: points}}

    return crossings(LENGTHS, [series("a", a), series("b", b)])


def test_two_power_laws_cross_where_they_are_equal():
    (crossing,) = found([n * n for n in LENGTHS], [300 * n for n in LENGTHS])
    assert (crossing["ahead"], crossing["behind"], crossing["between"]) == ("b", "a", [100, 1000])
    assert (crossing["length"], crossing["value"]) == pytest.approx((300, 90000))


def test_a_crossing_at_a_measured_tie_lies_between_the_clear_leads():
    (crossing,) = found([5] * 4, [1, 5, 25, 125])
    assert (crossing["ahead"], crossing["between"]) == ("a", [10, 1000])
    assert crossing["length"] == pytest.approx(100)


def test_a_lead_that_changes_twice_gives_two_crossings():
    assert [c["ahead"] for c in found([1, 4, 4, 1], [2] * 4)] == ["b", "a"]


def test_a_lead_within_the_noise_is_no_crossing():
    assert not found([0.9, 1.1, 0.9, 1.1], [1] * 4)
    assert not found([0.5, 0.5, 0.5, 1.1], [1] * 4)
    assert found([0.5, 0.5, 2, 2], [1] * 4, spread=1.1)
    assert not found([0.5, 0.5, 2, 2], [1] * 4, spread=1.5)
    assert not found([1e5, 1e5, 4e5, 4e5], [2e5] * 4, "memory_bytes")


def test_cache_bytes_have_no_noise():
    assert found([99, 99, 101, 101], [100] * 4, "cache_bytes")


def test_nothing_is_inferred_from_a_gap_or_a_zero():
    assert not found([1, 2, None, None], [3] * 4)
    assert not found([0, 4, 5, 6], [3] * 4, "cache_bytes")
