import torch

from regard.training.memory import PeakMemory


def test_the_peak_counts_new_storage_while_it_lives():
    before = torch.ones(1000)
    with PeakMemory() as memory:
        for _ in range(3):
            x = before.add_(1)[:500] * 2
            y = x.view(5, 100) + 1
            del x, y
    assert memory.peak == 2 * 500 * 4
