import torch
from hypothesis import given
from hypothesis import strategies as st

from regard.core.sight import Sight
from regard.core.tile import Tile
from regard.parts import Chunked, Dilated, Longformer, PrefixLM, SlidingWindow
from regard.position.counting import count_positions, number_segments

sizes = st.integers(1, 6) | st.just(2**63)
patterns = st.one_of(
    *(st.builds(kind, sizes) for kind in (SlidingWindow, Chunked, PrefixLM)),
    st.builds(Dilated, sizes, st.integers(1, 3)),
    st.builds(Longformer, sizes, st.integers(0, 3)),
)


@given(
    tokens=st.lists(st.tuples(st.booleans(), st.integers(0, 1)), min_size=1, max_size=20),
    chosen=st.lists(patterns, max_size=3),
    selections=st.integers(0, 2),
)
def test_the_lowered_form_holds_exactly_the_allowed_keys(tokens, chosen, selections):
    real, ids = (torch.tensor([column]) for column in zip(*tokens, strict=True))
    segments, time = number_segments(ids), len(tokens)
    at, whole, key = count_positions(ids, real, segments), slice(0, time), torch.arange(time)
    picked = tuple(torch.randint(time + 1, (selections, 1, 2, time, 3, 2), dtype=torch.int32))
    sight = Sight(False, None, None, tuple(chosen), at, at, segments, picked)

    plain = sight.lowered()

    within = (plain.ranges[..., :1] <= key) & (key < plain.ranges[..., 1:])
    within = (within & ((at.T - at) % plain.stride == 0))[:, None]
    if plain.spans is not None:
        within = within & ((plain.spans[..., :1] <= key) & (key < plain.spans[..., 1:])).any(3)
    assert torch.equal(within, sight.allowed(Tile(whole, whole, 2, real.device, at, at), 0))
