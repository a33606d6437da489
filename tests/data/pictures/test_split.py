from collections import Counter

import pytest

from regard import RegardError, RegardWarning
from regard.data.pictures.album import Album
from regard.data.pictures.split import split
from tests.pictures import noise


def album(labels, rows=None):
    pixels = noise(len(labels), 1, 4, 4)
    names = [str(n) for n in range(len(labels))]
    return Album(pixels if rows is None else pixels[rows], list(labels), names)


def parts_of(pool, sizes=None, ordered=False, **given):
    made = split({"train": pool, **given}, sizes, ordered, "picture")
    return made.train, made.valid, made.test


def test_counts_take_an_arrays_rows_in_order():
    parts = parts_of(album("ab" * 10), "8,2,4", ordered=True)
    assert [list(map(int, part.names)) for part in parts] == [
        [*range(8)],
        [8, 9],
        [10, 11, 12, 13],
    ]


def test_an_ordered_split_that_leaves_a_class_out_says_so():
    with pytest.warns(RegardWarning) as caught:
        parts_of(album("a" * 4 + "b" * 4 + "c" * 2), "8,0,2", ordered=True)
    assert "training part has no picture of 'c'" in str(caught[0].message)
    assert "test part has no picture of 'a', 'b'" in str(caught[1].message)


@pytest.mark.parametrize(
    ("sizes", "ordered"),
    [(None, True), ("0.7,0.1,0.2", True), ("70%,10%,20%", True), ("70,10,20", False)],
)
def test_otherwise_each_class_gives_its_share(sizes, ordered):
    parts = parts_of(album("a" * 60 + "b" * 30 + "c" * 10), sizes, ordered)
    assert [Counter(part.labels) for part in parts] == [
        {"a": 6 * n, "b": 3 * n, "c": n} for n in (7, 1, 2)
    ]
    assert len({name for part in parts for name in part.names}) == 100


def test_the_split_does_not_depend_on_the_order_of_the_files():
    pool = album("abc" * 20)
    parts = zip(parts_of(pool), parts_of(pool.take(range(59, -1, -1))), strict=True)
    assert all(set(one.names) == set(other.names) for one, other in parts)


def test_equal_pictures_stay_together():
    parts = parts_of(album("ab" * 45, [n % 30 for n in range(90)]))
    train, valid, test = (set(part.digests()) for part in parts)
    assert valid and test and not (train & test or train & valid or valid & test)


def test_a_class_of_one_is_trained_on():
    with pytest.warns(RegardWarning, match="test part has no picture of 'b'"):
        train, _, _ = parts_of(album("a" * 9 + "b"), "0.2,0,0.8")
    assert "b" in train.labels


def test_a_part_that_is_given_is_not_held_out():
    given = album("ab")
    train, valid, test = parts_of(album("ab" * 10), test=given)
    assert (len(train), len(valid)) == (18, 2) and test is given


@pytest.mark.parametrize(("labels", "message"), [("ab", "Too little"), ("a" * 9, "two classes")])
def test_data_that_cannot_teach_are_refused(labels, message):
    with pytest.raises(RegardError, match=message):
        parts_of(album(labels))
