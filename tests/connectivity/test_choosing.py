"""What the parts that choose keys share, and how they combine with others."""

import pytest
import torch

from regard.connectivity.choosing import best
from regard.studies.conformance import check
from tests.catalogue import Subject, small, tokens
from tests.harness import equal, with_gradients


@pytest.mark.parametrize("count", [0, 3, 7, 20])
def test_best_equals_a_stable_sort(count):
    values = torch.tensor([-torch.inf, -3e38, -2, -1e-40, -0.0, 0.0, 1e-40, 2, torch.inf])
    ratings = values[torch.randint(9, (200, 12))]
    expected = ratings.argsort(stable=True).flip(-1)[:, :count]
    assert torch.equal(best(ratings, count).sort().values, expected.sort().values)


@pytest.mark.parametrize("name", ["moba", "native-sparse", "deepseek-sparse"])
def test_the_number_of_queries_rated_at_once_changes_nothing(monkeypatch, name):
    subject, x, real = Subject(name), tokens(30), torch.rand(2, 30) < 0.8
    expected = with_gradients(lambda x: subject(x, key_mask=real), x)
    monkeypatch.setattr("regard.connectivity.choosing._ROWS", 3)
    equal(with_gradients(lambda x: subject(x, key_mask=real), x), expected)


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("bigbird", "grouped-query(2) + rope + alibi"),
        ("lsh", "rope + learned-sinks"),
        ("lsh", "alibi + differential"),
        ("moba", "latent + forgetting"),
        ("native-sparse", "grouped-query(2) + transformer-xl + sliding-window(20)"),
        ("native-sparse", "latent + forgetting"),
        ("deepseek-sparse", "grouped-query(2) + rope + alibi + sliding-window(9)"),
    ],
)
def test_it_conforms_beside_other_parts(name, others):
    outcomes = check(f"{small(name)} + {others}", dim=32, heads=4)
    assert [outcome for outcome in outcomes if outcome.passed is False] == []
