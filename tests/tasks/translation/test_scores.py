import random

import numpy as np
import pytest
import sacrebleu

from regard.data.corpus import Pair
from regard.tasks.translation.scores import Estimate, Scores, spans


def spoilt(pairs, share, seed=0):
    draw = random.Random(seed).random
    return [" ".join(word for word in pair.target.split() if draw() > share) for pair in pairs]


def bleu(outputs, pairs, members):
    references = [pairs[index].target for index in members]
    return sacrebleu.corpus_bleu([outputs[index] for index in members], [references])


@pytest.mark.parametrize("share", [0.0, 0.2, 0.8, 1.0])
def test_scores_are_sacrebleus_overall_and_by_length(pairs, share):
    outputs, references = spoilt(pairs[:60], share), [[pair.target for pair in pairs[:60]]]
    scores = Scores(outputs, pairs[:60])
    expected = sacrebleu.corpus_bleu(outputs, references).score
    assert scores.metrics["bleu"] == scores.overall.value == expected
    assert scores.metrics["chrf"] == sacrebleu.corpus_chrf(outputs, references).score
    for bucket in scores.by_length:
        lengths = range(bucket["from"], bucket["to"] + 1)
        members = [n for n in range(60) if len(pairs[n].source.split()) in lengths]
        assert bucket["count"] == len(members)
        assert bucket["bleu"] == bleu(outputs, pairs, members).score


def test_the_interval_is_as_wide_as_sacrebleus_bootstrap(pairs):
    outputs = spoilt(pairs, 0.2)
    theirs = sacrebleu.BLEU().corpus_score(outputs, [[p.target for p in pairs]], n_bootstrap=1000)
    low, high = Scores(outputs, pairs).overall.interval
    assert low < theirs.score < high
    assert (high - low) / 2 == pytest.approx(theirs._ci, rel=0.15)


def test_models_share_their_resamples_so_a_small_steady_gain_is_significant(pairs):
    outputs = spoilt(pairs, 0.2)
    mended = [pair.target for pair in pairs[:15]] + outputs[15:]
    worse, same, better = (Scores(texts, pairs).overall for texts in (outputs, outputs, mended))
    assert better.interval[0] < worse.interval[1]
    assert (better - worse).p == (worse - better).p < 0.01
    assert ((same - worse).interval, (same - worse).p) == ((0, 0), 1)


def test_p_is_twice_the_share_of_resamples_against():
    assert Estimate(1.0, np.array([1.0] * 90 + [0.0] * 4 + [-1.0] * 5)).p == pytest.approx(0.2)


def test_buckets_are_ten_words_wide_and_the_last_takes_the_rest():
    found = spans([Pair("a " * length, "b") for length in (10, 1, 11, 40, 61, 200)])
    expected = [(1, 10, [0, 1]), (11, 20, [2]), (31, 40, [3]), (61, 200, [4, 5])]
    assert [(span.first, span.last, span.members) for span in found] == expected
