import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import regard
from regard.catalog.assembly import assemble
from regard.catalog.specs import as_spec
from regard.report.describe.description import description
from regard.studies.describe.spec import describe_spec
from regard.studies.specimens.stack import Stack
from tests.catalogue import STATEFUL, small
from tests.harness import ARRANGEMENTS


@pytest.mark.parametrize(
    "name", [e.name for e in regard.mechanisms() if e.name not in ARRANGEMENTS]
)
@torch.no_grad()
def test_the_sizes_of_every_entry_are_those_of_the_real_layers(name):
    facts = describe_spec(small(name), dim=128, heads=4, length=49)
    stack, x = (
        Stack(assemble(as_spec(small(name))), facts.site.role, 128, 4),
        torch.randn(1, 49, 128),
    )
    assert facts.parameters == sum(weight.numel() for weight in stack.parameters())
    assert (facts.site.keys_read == 0) == (name in STATEFUL - {"hybrid"}) and description(facts)
    if facts.site.role == "full":
        assert facts.site.cache_bytes is None
    else:
        cache = stack.new_cache()
        stack(x[:, :-1], x if facts.site.role == "cross" else None, cache)
        stack(x[:, -1:], cache=cache)
        held = sum(each.nbytes for each in cache.layers)
        assert facts.site.cache_bytes == pytest.approx(held, rel=0.02)


@pytest.mark.parametrize("spec", ["full", "full + grouped-query(2)", "full + latent", "cross"])
def test_the_flops_are_those_that_pytorch_counts_in_the_reference(spec):
    layer, x = regard.Attention(spec, 64, 4), torch.randn(1, 40, 64)
    with regard.use_backend("reference"), FlopCounterMode(display=False) as counter:
        layer(x, x if spec == "cross" else None)
    assert describe_spec(spec, 64, 4, 40).flops_per_token * 40 == counter.get_total_flops()


@pytest.mark.parametrize(
    ("spec", "keys", "per_token"),
    [
        ("causal", 128.5, 2 * 512 * 4),
        ("sliding-window(2)", 511 / 256, 0),
        ("multi-query", 128.5, 2 * 64 * 4),
        ("latent", 128.5, (128 + 32) * 4),
        ("cross-layer(3)", 128.5, 2 * 512 * 4),
        ("cross", 256, 2 * 512 * 4),
        ("full", 256, None),
    ],
)
def test_keys_read_and_the_caches_growth_follow_the_formulas(spec, keys, per_token):
    site = describe_spec(spec, length=256).site
    assert (site.keys_read, site.cache_bytes_per_token) == (keys, per_token)


def test_the_default_length_lets_a_wide_part_prune_and_the_random_state_is_kept():
    state = torch.get_rng_state()
    facts = describe_spec("sliding-window(1000)", dim=8, heads=1)
    assert facts.length == 2048 and facts.site.keys_read < 1000
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("spec", "length", "layers", "keys"),
    [
        ("neighbourhood", 1024, 1, 49),
        ("axial([2, 3, 7])", 42, 3, (2 + 3 + 7) / 3),
        ("swin(2, [4, 4])", 16, 2, (4 + 1.5**2) / 2),
    ],
)
def test_a_pattern_is_measured_on_its_grid_at_each_depth(spec, length, layers, keys):
    facts = describe_spec(spec, dim=8, heads=1)
    assert (facts.length, facts.site.layers, facts.site.keys_read) == (length, layers, keys)


def test_a_graph_layer_is_measured_on_a_sparse_graph():
    facts = describe_spec("graph-transformer", dim=8, heads=1, length=100)
    assert facts.site.keys_read == facts.edges / 100 < 9
