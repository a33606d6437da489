import pytest
import torch
from torch.nn.functional import pad

from regard.backends import blocks
from regard.backends.native.kept import kept_with
from tests.forms import call_with


@pytest.mark.parametrize(
    "forms", ["causal", "window", "causal longformer", "segments window", "padding", "spans"]
)
def test_a_tile_is_skipped_only_if_unseen_and_unmasked_only_if_wholly_seen(forms):
    call, _ = call_with(forms, 333, dim=1)
    cover = blocks.cover(blocks.inputs_of(call), 32, 16)
    tiles = pad(call.allowed().expand(-1, -1, 333, 333), (0, 3, 0, 19))
    tiles = tiles.unflatten(3, (-1, 16)).unflatten(2, (-1, 32))
    assert ((cover > blocks.UNSEEN) == tiles.any((3, 5))).all()
    assert ((cover == blocks.WHOLLY) <= tiles.all((3, 5))).all()
    assert (cover == blocks.WHOLLY).any() or forms == "spans"


def test_a_tour_lists_the_whole_tiles_and_then_the_others():
    cover = torch.tensor([1, 0, 2, 1, 2]).view(1, 1, 1, 5)
    assert blocks.tours(cover).flatten().tolist()[:6] == [2, 4, 2, 4, 0, 3]


def test_what_follows_from_counted_positions_is_made_once_for_each_length():
    def kept(forms, time):
        return kept_with(blocks.inputs_of(call_with(forms, time)[0]), ("test",), object)

    assert kept("longformer", 40) is kept("longformer table", 40)
    assert kept("causal", 40) is kept("causal slopes", 40)
    others = [("causal", 40), ("causal", 41), ("", 40), ("spans", 40), ("spans", 40)]
    others += [("longformer", 41), ("causal longformer", 40), ("window", 40)]
    others += [
        ("longformer padding", 40),
        ("longformer segments", 40),
        ("longformer spans", 40),
    ] * 2
    found = [kept(*other) for other in [("longformer", 40), *others]]
    assert len(set(found)) == len(found)
