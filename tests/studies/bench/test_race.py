from types import SimpleNamespace

import pytest
import torch

from regard import RegardError
from regard.studies.bench import race, resident
from regard.studies.bench.race import Race, Runner
from regard.studies.bench.standings import summary
from regard.studies.bench.timing import Contest, Way, runners
from tests.races import once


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
