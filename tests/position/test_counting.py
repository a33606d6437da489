import torch

from regard.position.counting import count_positions, number_segments


def test_each_run_of_equal_ids_is_a_segment():
    assert number_segments(torch.tensor([[7, 7, 2, 7, 7, -1]])).tolist() == [[0, 0, 1, 2, 2, 3]]


def test_padding_is_skipped_and_each_segment_starts_at_0():
    x, real = torch.empty(1, 7, 1), torch.tensor([[0, 1, 1, 1, 0, 1, 1]]).bool()
    segments = torch.tensor([[0, 0, 0, 1, 1, 1, 2]])
    assert count_positions(x, real, None, seen=10)[real].tolist() == [10, 11, 12, 13, 14]
    assert count_positions(x, None, segments).tolist() == [[0, 1, 2, 0, 1, 2, 0]]
    assert count_positions(x, real, segments)[real].tolist() == [0, 1, 0, 1, 0]
