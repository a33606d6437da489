import pytest

from regard.tasks.sentiment.labels import distinct_labels, match_labels


def test_spellings_of_one_label_merge_and_numbers_go_by_value():
    labels = ["Good", "10", "good", "2.0", "Good", "2", "bad"]
    assert distinct_labels(labels) == ["2", "10", "bad", "Good"]


@pytest.mark.parametrize(
    ("given", "own", "numbered", "found"),
    [
        (["positive"], ["NEGATIVE", "POSITIVE"], False, [1]),
        (["0", "1"], ["NEGATIVE", "POSITIVE"], True, [0, 1]),
        (["neg", "pos"], ["good", "bad"], False, [1, 0]),
        (["0", "2"], ["cat", "dog", "fox"], True, [0, 2]),
        (["0", "1"], ["ham", "spam"], False, None),
        (["0", "1"], ["POSITIVE", "NEGATIVE"], True, None),  # By meaning or by number?
        (["-1", "0", "1"], ["NEGATIVE", "POSITIVE"], True, None),
        (["-1", "1"], ["NEGATIVE", "POSITIVE"], True, [0, 1]),
        (["-1"], ["NEGATIVE", "POSITIVE"], True, None),
        (["1", "2"], ["NEGATIVE", "POSITIVE"], True, None),
    ],
)
def test_labels_match_a_model_s_only_if_there_is_one_reading(given, own, numbered, found):
    assert match_labels(given, own, numbered) == found
