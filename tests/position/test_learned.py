import pytest
import torch

from regard import RegardError
from regard.parts import Learned


def test_it_equals_an_embedding():
    table, oracle = Learned(32).build(6), torch.nn.Embedding(32, 6)
    table.load_state_dict(oracle.state_dict())
    positions = torch.tensor([[0, 31, 5], [5, 5, 1]])
    assert torch.equal(table(positions), oracle(positions))


@pytest.mark.pitfall("C7")
def test_a_position_past_the_table_is_refused():
    assert Learned(32).longest() == 32
    with pytest.raises(RegardError, match=r"Position 32 is past.*learned\(positions=33\)"):
        Learned(32).build(6)(torch.tensor([[31, 32]]))
