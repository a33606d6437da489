from statistics import fmean, stdev

import pytest

from regard.metrics import METRICS
from regard.studies.significance import differences, summarise
from regard.tasks.translation.scores import Scores

BLEU = METRICS["translation"]


@pytest.fixture(scope="module")
def scores(pairs):
    """Two seeds for each model, which gets that many of 60 sentences right."""

    def right(count):
        outputs = [p.target if n < count else p.source for n, p in enumerate(pairs[:60])]
        return Scores(outputs, pairs[:60])

    return {
        "poor": [right(10), right(20)],
        "good": [right(50), right(40)],
        "even": [right(9), right(22)],
    }


def test_a_summary_is_the_mean_and_spread_over_seeds(scores):
    poor, *_ = summarise(scores, [0, 1], BLEU)
    values = [run.metrics["bleu"] for run in scores["poor"]]
    assert (poor["bleu"], poor["seed_sd"]) == pytest.approx((fmean(values), stdev(values)))
    assert poor["low"] < poor["bleu"] < poor["high"]


def test_only_a_real_gap_is_significant(scores):
    found = {frozenset((d["ahead"], d["behind"])): d for d in differences(scores, BLEU)}
    wide, narrow = found[frozenset(("good", "poor"))], found[frozenset(("even", "poor"))]
    assert len(found) == 3
    assert (wide["ahead"], wide["significant"], wide["seeds_ahead"]) == ("good", True, 2)
    assert (narrow["significant"], narrow["seeds_ahead"]) == (False, 1)
    assert narrow["low"] <= 0 < wide["low"]
