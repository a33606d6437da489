import math

import pytest
import torch
from transformers.models.distilbert.modeling_distilbert import create_sinusoidal_embeddings

from regard.parts import Sinusoidal
from tests.harness import equal


@pytest.mark.parametrize("dim", [16, 7])
def test_it_equals_distilbert(dim):
    table = create_sinusoidal_embeddings(300, dim, torch.empty(300, dim))
    equal(Sinusoidal().build(dim)(torch.arange(300).view(2, 150)), table.view(2, 150, dim))


@pytest.mark.pitfall("C6", "C7")
def test_it_has_no_last_position_and_casting_does_not_round_it():
    at = 1_000_001
    expected = [math.sin(at), math.cos(at), math.sin(at / 10), math.cos(at / 10)]
    equal(Sinusoidal(100).build(4).bfloat16()(torch.tensor(at)), torch.tensor(expected))
    assert Sinusoidal().longest() is None
