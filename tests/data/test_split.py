import random

import pytest

from regard.data.corpus import Pair
from regard.data.split import source_key, split
from regard.errors import RegardError, RegardWarning

pytestmark = pytest.mark.filterwarnings("error")


def corpus(count):
    return [Pair(f"source {i}", f"target {i}") for i in range(count)]


def keys(pairs):
    return {source_key(pair.source) for pair in pairs}


def sizes_of(parts):
    return len(parts.train), len(parts.valid), len(parts.test)


REPEATS = corpus(300) + [Pair(f" SOURCE\u00a0 {i}", "again") for i in range(200)]


def test_case_and_spacing_do_not_make_a_new_source():
    assert source_key("Ça va\u202f?") == source_key(" ça  va?") != source_key("ça va !")


@pytest.mark.pitfall("E3")
def test_no_source_is_in_two_parts_and_no_pair_is_lost():
    parts = split(REPEATS)
    assert sizes_of(parts) == (425, 25, 50)
    assert sum(len(keys(part)) for part in (parts.train, parts.valid, parts.test)) == 300
    assert set(parts.train + parts.valid + parts.test) == set(REPEATS)


@pytest.mark.parametrize("sizes", [None, "101,20,30"])
def test_file_order_changes_only_the_order_of_training(sizes):
    shuffled = random.Random(0).sample(REPEATS, len(REPEATS))
    before, after = split(REPEATS, sizes), split(shuffled, sizes)
    assert (after.valid, after.test) == (before.valid, before.test)
    assert after.train == [pair for pair in shuffled if pair in before.train]


@pytest.mark.parametrize(
    ("count", "sizes", "expected"),
    [
        (2, None, (1, 0, 1)),
        (20_000, None, (18_500, 500, 1_000)),
        (200, "50, 0, 20", (50, 0, 20)),
        (3, "1,1,1", (1, 1, 1)),
        (205, "0.7,0.2,0.1", (144, 41, 20)),
        (200, "80%,10%,10%", (160, 20, 20)),
        (200, (0.25, 0.001, 0.1), (50, 1, 20)),
    ],
)
def test_parts_have_the_sizes_asked(count, sizes, expected):
    assert sizes_of(split(corpus(count), sizes)) == expected


def test_a_smaller_training_part_is_a_subset_with_the_same_test():
    small, large = split(REPEATS, "50,10,30"), split(REPEATS, "200,20,30")
    assert small.test == large.test
    assert set(split(REPEATS, "60,20,30").train) < set(large.train)


@pytest.mark.pitfall("E3")
def test_a_given_test_part_removes_nothing_from_training():
    test = REPEATS[:100]
    parts = split(REPEATS, test=test)
    assert parts.test == test
    assert sizes_of(parts) == (475, 25, 100)
    assert not keys(parts.valid) & keys(parts.train + test)
    assert split(REPEATS, "1,0,0", test=test).train == REPEATS


def test_a_held_out_test_part_avoids_a_given_validation_part():
    parts = split(REPEATS, valid=REPEATS[:100])
    assert not keys(parts.test) & keys(parts.train + parts.valid)


def test_a_size_that_would_part_a_source_gets_a_notice():
    pairs = [Pair(source, target) for source in "abc" for target in "xy"]
    with pytest.warns(RegardWarning, match="2 pairs, not 1"):
        assert sizes_of(split(pairs, "4,0,1")) == (4, 0, 2)


def test_counts_that_look_like_percentages_get_a_notice():
    with pytest.warns(RegardWarning, match="gives counts"):
        assert sizes_of(split(REPEATS, "80,10,10")) == (80, 10, 10)


@pytest.mark.parametrize(
    "sizes",
    ["", "8,2", "a,b,c", "8,-1,2", "nan,0,1", "inf,0,1", "0,5,5", "9,1,0", "99,1,1", ".8,.2,.2"],
)
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(RegardError, match="--split"):
        split(corpus(100), sizes)


@pytest.mark.parametrize("part", ["valid", "test"])
def test_a_part_cannot_be_both_sized_and_given(part):
    with pytest.raises(RegardError, match=f"--{part} already gives"):
        split(corpus(100), "50,5,5", **{part: corpus(3)})


@pytest.mark.parametrize("pairs", [[], corpus(1), [Pair("Go.", "Va."), Pair("go.", "Allez.")]])
def test_one_source_is_too_little_to_split(pairs):
    with pytest.raises(RegardError, match="Too little data"):
        split(pairs)


def test_labelled_texts_are_split_in_proportion_and_keep_their_twins():
    rows = [Pair(f"text {n}", "rare" if n % 10 == 0 else "usual") for n in range(200)]
    parts = split(rows, labelled=True)
    for part, size in ((parts.train, 140), (parts.valid, 20), (parts.test, 40)):
        assert (len(part), sum(row.target == "rare" for row in part)) == (size, size // 10)
    parts = split(rows + [Pair(row.source.upper(), row.target) for row in rows], labelled=True)
    assert not {r.source.lower() for r in parts.test} & {r.source.lower() for r in parts.train}


def test_no_label_is_held_out_altogether():
    rows = [Pair(f"text {n}", "usual" if n else "alone") for n in range(10)]
    assert Pair("text 0", "alone") in split(rows, "2,4,4", labelled=True).train
