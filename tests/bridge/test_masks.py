import pytest
import torch
from transformers import masking_utils as hf

from regard.bridge.masks import Unwritten, make_mask
from regard.core.tile import Tile

POSITIONS = torch.tensor([[0, 1, 2, 3, 0, 1, 0], [0, 1, 0, 1, 2, 3, 4]])


def packed(function):
    within = hf.packed_sequence_mask_function(hf.find_packed_sequence_indices(POSITIONS))
    return hf.and_masks(hf.remap_positions_for_packed_sequence(function, POSITIONS), within)


KNOWN = {
    "causal": hf.causal_mask_function,
    "bidirectional": hf.bidirectional_mask_function,
    **{f"window-{n}": hf.sliding_window_causal_mask_function(n) for n in (1, 3, 6, 7)},
    **{f"around-{n}": hf.sliding_window_bidirectional_mask_function(n) for n in (0, 2, 5, 6)},
}
UNKNOWN = {
    "chunks": hf.chunked_causal_mask_function(3, torch.tensor([0, 2])),
    "union": hf.or_masks(hf.causal_mask_function, lambda b, h, q, k: k < 3),
    "custom": hf.and_masks(hf.causal_mask_function, lambda b, h, q, k: k != 1),
    "renumbered": hf.remap_positions_for_packed_sequence(hf.causal_mask_function, POSITIONS),
}


def settings(function, first_query=0, first_key=0, end=7, padded=True):
    return {
        "batch_size": 2,
        "q_length": 7 - first_query,
        "kv_length": end - first_key,
        "q_offset": first_query,
        "kv_offset": first_key,
        "mask_function": function,
        "attention_mask": torch.arange(7) >= torch.tensor([[0], [3]]) if padded else None,
    }


def holds_eagers_mask_as_a_sight(given):
    mask, eager = make_mask(**given), hf.eager_mask(**given)
    assert isinstance(mask, Unwritten) and mask.sight.mask is None
    (queries, keys), sight = mask.shape[2:], mask.sight
    places = sight.query_positions, sight.key_positions
    tile = Tile(slice(0, queries), slice(0, keys), 1, mask.device, *places)
    allowed = sight.allowed(tile, keys - queries)
    assert ((eager == 0) == (True if allowed is None else allowed)).all()
    assert mask.contiguous().to(mask.device).written is None
    assert torch.equal(mask, eager)


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_mask_is_eagers_without_being_written_out(name):
    for first_query, first_key in ((0, 0), (4, 0), (4, 2), (6, 0), (6, 4)):
        for padded in (True, False):
            holds_eagers_mask_as_a_sight(settings(KNOWN[name], first_query, first_key, 7, padded))
    holds_eagers_mask_as_a_sight(settings(packed(KNOWN[name]), padded=False))


@pytest.mark.parametrize(
    "given",
    [*map(settings, UNKNOWN.values()), settings(hf.causal_mask_function, 4, end=10)],
    ids=[*UNKNOWN, "static-cache"],
)
def test_any_other_mask_is_eagers_own(given):
    mask = make_mask(**given)
    assert type(mask) is torch.Tensor
    assert torch.equal(mask, hf.eager_mask(**given))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_model_can_compute_with_an_unwritten_mask(mode):
    def use(mask):
        mask[:, :, :, 0] = -1.0
        return torch.cat([mask[..., 1:] + 1, mask.expand(-1, 1, -1, -1).double()], dim=3)

    given = settings(hf.causal_mask_function)
    with mode():
        assert torch.equal(use(make_mask(**given)), use(hf.eager_mask(**given)))
