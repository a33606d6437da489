import torch
from hypothesis import given
from hypothesis import strategies as st

from regard.core.sight import Sight
from regard.parts import SlidingWindow
from regard.position.counting import count_positions, number_segments


@given(
    tokens=st.lists(st.tuples(st.booleans(), st.integers(0, 1)), min_size=1, max_size=20),
    windows=st.lists(st.integers(1, 6) | st.just(2**63), max_size=2),
)
def test_ranges_hold_exactly_the_allowed_keys(tokens, windows):
    real, ids = (torch.tensor([column]) for column in zip(*tokens, strict=True))
    segments, time = number_segments(ids), len(tokens)
    positions = count_positions(ids, real, segments)
    patterns = tuple(map(SlidingWindow, windows))
    sight = Sight(False, None, None, patterns, positions, positions, segments)

    first, last = sight.ranges()[0].split(1, dim=-1)

    within = (first <= torch.arange(time)) & (torch.arange(time) < last)
    assert torch.equal(within, sight.allowed(time, time, real.device)[0, 0])
