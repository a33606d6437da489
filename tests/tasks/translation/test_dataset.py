import pytest

from regard import RegardError, RegardWarning
from regard.data.corpus import Pair
from regard.tasks.options import Options
from regard.tasks.translation.dataset import prepare
from tests.workbench import write_lines, write_pairs


@pytest.mark.pitfall("E3")
def test_the_vocabulary_is_learned_from_the_training_text_only(corpus, tmp_path):
    odd, plain = (
        write_pairs(tmp_path / f"{word}.tsv", [Pair(f"{word} {n}", word) for n in range(50)])
        for word in ("zyzzyva", "cat")
    )
    first, second = (prepare(Options(data=corpus, valid=x, test=x)) for x in (odd, plain))
    assert first.vocabulary.serialised == second.vocabulary.serialised
    assert first.fingerprint != second.fingerprint


def test_the_same_pairs_in_other_files_are_the_same_data(corpus, pairs, tmp_path):
    sides = [
        write_lines(tmp_path / side, [getattr(pair, side) for pair in pairs])
        for side in ("source", "target")
    ]
    assert prepare(Options(data=sides)).fingerprint == prepare(Options(data=corpus)).fingerprint


def test_pairs_that_are_too_long_are_reported_but_still_tested(corpus):
    with pytest.warns(RegardWarning, match="over 12 tokens"):
        dataset = prepare(Options(data=corpus, split="200,10,30", max_length=12))
    summary = dataset.summary
    assert max(len(side) for example in dataset.train for side in example) == 11
    assert summary["train"] + summary["valid"] + summary["dropped"]["over 12 tokens"] == 210
    assert summary["test"] == 30


def test_a_corpus_with_no_pair_short_enough_is_refused(tmp_path):
    path = write_pairs(tmp_path / "p.tsv", [Pair(f"{n} " * 20, "x y") for n in range(9)])
    with pytest.raises(RegardError, match=r"Every training pair has over 8 tokens.*--max-length"):
        prepare(Options(data=path, max_length=8))
