import pytest
import torch

from regard import RegardError
from regard.decoding.sampling import Sampling

P = torch.tensor([[0.0, 0.1, 0.4, 0.2, 0.3, 0.0]])


def shares(sampling):
    tokens = sampling.choose(P.log().expand(420, -1), [n / 420 for n in range(420)])
    return (tokens.bincount(minlength=6) / 420).tolist()


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({}, [0, 1, 4, 2, 3, 0]),
        ({"temperature": 0.5}, [0, 1, 16, 4, 9, 0]),
        ({"top_k": 2}, [0, 0, 4, 0, 3, 0]),
        ({"top_k": 99, "top_p": 1.0}, [0, 1, 4, 2, 3, 0]),
        ({"top_p": 0.75}, [0, 0, 4, 2, 3, 0]),
        ({"top_k": 3, "top_p": 0.75}, [0, 0, 4, 0, 3, 0]),
        ({"temperature": 1e-300}, [0, 0, 1, 0, 0, 0]),
    ],
    ids=str,
)
def test_tokens_are_drawn_in_their_shares_and_never_with_none(settings, weights):
    found = shares(Sampling(**settings))
    assert found == pytest.approx([weight / sum(weights) for weight in weights], abs=0.004)
    assert list(map(bool, found)) == list(map(bool, weights))


@pytest.mark.parametrize(
    "settings",
    [{"temperature": -1}, {"temperature": float("nan")}, {"top_k": 0}, {"top_p": 0}, {"top_p": 2}],
    ids=str,
)
def test_a_setting_out_of_range_is_refused_by_name(settings):
    with pytest.raises(RegardError, match=next(iter(settings))):
        Sampling(**settings)
