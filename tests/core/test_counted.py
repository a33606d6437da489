import torch

from regard.core.counted import count, end_together, highest, known

META = torch.device("meta")


def test_counted_positions_are_known_until_they_are_changed():
    positions = count(3, 7, META)
    assert (known(positions), highest(positions)) == (range(3, 7), 6)
    assert known(positions + 1) is highest(positions[:, 1:]) is None
    assert highest(torch.tensor([[0, 9]])) == 9


def test_only_positions_with_one_last_end_together():
    assert end_together(count(5, 7, META), count(0, 7, META))
    assert not end_together(count(0, 2, META), count(0, 7, META))
