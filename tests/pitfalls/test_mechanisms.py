"""Rows that are stated for one mechanism elsewhere, here for every entry to which they apply."""

import pytest
import torch

import regard
from regard.catalog.specs import as_spec
from tests.catalogue import (
    DIM,
    ENTRIES,
    HEADS,
    UNPAIRED,
    Subject,
    any_grid,  # noqa: F401
    small,
    tokens,
    working_layer,
)
from tests.harness import equal, on, qkv, threads, with_gradients

pytestmark = pytest.mark.usefixtures("any_grid")

BARE = [name for name in ENTRIES if not as_spec(small(name)).parts[0].needs_layer()]
KV_HEADS = {"multi-query": 1, "grouped-query": 2}


@pytest.mark.pitfall("M2")
@pytest.mark.parametrize("name", BARE)
def test_nan_in_masked_keys_reaches_no_gradient(name):
    (q, k, v), runs = qkv(5, kv_heads=KV_HEADS.get(name)), []

    def attend(*inputs):
        return regard.attend(*inputs, small(name), mask=torch.arange(5) < 3)

    for filling in (0, torch.nan, torch.inf):
        k[:, :, 3:] = v[:, :, 3:] = filling
        runs.append(with_gradients(attend, q, k, v))
    equal(runs[1:], [runs[0]] * 2)
    assert not any(gradient[:, :, 3:].any() for gradient in runs[1][2:])


@pytest.mark.pitfall("M5")
@pytest.mark.parametrize("name", [name for name, entry in ENTRIES.items() if entry.cross])
def test_an_empty_context_gives_what_a_masked_one_gives(name):
    layer, x = working_layer(small(name), DIM, HEADS), tokens(3)
    hidden = torch.zeros(2, 4, dtype=torch.bool)
    found = with_gradients(lambda x: layer(x, tokens(0)), x)
    equal(found, with_gradients(lambda x: layer(x, tokens(4), key_mask=hidden), x))


@pytest.mark.pitfall("D6")
@pytest.mark.parametrize("name", [name for name in ENTRIES if name not in UNPAIRED])
def test_the_gradient_of_a_shared_bias_is_the_sum_over_the_batch(name):
    subject, x = Subject(name), tokens(9, batch=3)
    bias = torch.randn(1, subject.layer.projections.heads, 9, 9)
    _, shared = with_gradients(lambda bias: subject(x, bias=bias), bias)
    _, each = with_gradients(lambda bias: subject(x, bias=bias), bias.repeat(3, 1, 1, 1))
    assert shared.shape == bias.shape and shared.any()
    equal(shared, each.sum(0, keepdim=True))


@pytest.mark.pitfall("E1")
@pytest.mark.parametrize("name", [name for name, entry in ENTRIES.items() if entry.causal])
def test_a_later_token_changes_nothing_at_the_borders_of_tiles(name):
    layer, cuts = Subject(name).layer, [1, 63, 64, 129]
    if name == "prefix-lm":  # Its prefix sees itself whole.
        cuts[0] = 3
    x = tokens(130, batch=1).repeat(5, 1, 1)  # The last row stays as it is.
    x[range(4), cuts] += 1
    out = layer(x.requires_grad_())
    past = torch.arange(130) < torch.tensor([*cuts, 0])[:, None]
    equal(out[past], out[4:].expand_as(out)[past], 1e-5)
    (gradient,) = torch.autograd.grad(out[past].square().sum(), x)
    assert gradient[past].any() and not gradient[~past].any()


@pytest.mark.pitfall("C6")
@pytest.mark.parametrize("spec", ["rope", "rope-scaling(yarn, factor=4)", "latent", "alibi"])
@pytest.mark.parametrize("how", ["cast", "autocast"])
@torch.no_grad()
def test_bfloat16_tells_far_neighbours_apart_in_a_layer(spec, how):
    layer = regard.Attention(spec, 32, HEADS, causal=True).bfloat16().float()
    x, positions = (2 * torch.randn(1, 4, 32)).bfloat16(), torch.tensor([[256, 257, 4096, 4097]])
    with on("reference"):
        expected = layer(x.float(), positions=positions)
        rounded = layer(x.float(), positions=positions.bfloat16().long())
    with torch.autocast("cpu", enabled=how == "autocast"):
        found = (layer.bfloat16() if how == "cast" else layer)(x, positions=positions)
    assert (found - expected).abs().max() < 2e-2 < (rounded - expected).abs().max()


class Kernels(torch.utils.data.Dataset):
    """Each item runs the kernels that scan, decode and follow edges."""

    def __init__(self):
        self.x = qkv(200, value_dim=8)

    def __len__(self):
        return 2

    def __getitem__(self, index):
        q, k, v = self.x
        ring = regard.Edges(torch.stack([torch.arange(200), torch.arange(200).roll(1)]), 200)
        with regard.use_backend("native"):
            scanned, _ = regard.scan(q, k, v, log_decay=-q[..., 0].abs())
            return [scanned, regard.attend(q[:, :, -1:], k, v), regard.attend(q, k, v, edges=ring)]


@pytest.mark.pitfall("D9")
def test_every_family_of_kernels_runs_in_forked_workers():
    data = Kernels()
    with threads(4):
        expected = data[0]
        loader = torch.utils.data.DataLoader(
            data, batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=30
        )
        equal(list(loader), [expected, expected])
