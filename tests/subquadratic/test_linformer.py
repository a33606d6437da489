import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import regard
from regard import RegardError
from regard.backends.dispatch import watch_backends, watch_calls
from regard.models.architecture import Scale
from regard.models.names import resolve
from regard.studies.conformance import check
from regard.studies.describe.model import describe_model
from regard.studies.describe.spec import describe_spec
from tests.harness import equal, layer_of, on, qkv, weights_of
from tests.oracles import layer_equals, merged, projected


def by_loop(layer, x, context=None):
    """The formula, one sequence, head and projected key at a time."""
    stage, q = layer.stages["linformer"], projected(layer, x)[0]
    _, k, v = projected(layer, x if context is None else context)
    out = torch.zeros_like(q)
    for row in range(len(q)):
        for head in range(q.shape[1]):
            own = head // (q.shape[1] // k.shape[1])
            keys, values = (
                torch.stack([mix[: k.shape[2]] @ tokens[row, own] for mix in matrix])
                for matrix, tokens in [(stage.of_keys, k), (stage.of_values, v)]
            )
            out[row, head] = (q[row, head] @ keys.T / q.shape[3] ** 0.5).softmax(1) @ values
    return merged(layer, out)


@pytest.mark.parametrize("time", [3, 23, 30])
@pytest.mark.parametrize("heads", ["multi-head", "grouped-query(2)"])
def test_it_equals_a_loop_over_its_formula(heads, time):
    layer = layer_of(f"linformer(6, 30) + {heads}", heads=4)
    layer_equals(layer, lambda x: by_loop(layer, x), time)


def test_cross_attention_equals_the_loop_and_limits_only_the_context():
    layer, context = layer_of("linformer(6, 12)"), torch.randn(2, 11, 16)
    layer_equals(layer, lambda x: by_loop(layer, x, context), 20, context=context)


@torch.no_grad()
def test_identity_projections_give_plain_attention():
    layer, plain, x = layer_of("linformer(9, 9)"), layer_of(None), torch.randn(2, 9, 16)
    plain.projections = layer.projections
    for matrix in layer.stages.parameters():
        matrix.copy_(torch.eye(9))
    equal(layer(x), plain(x))
    equal(weights_of(layer, x), weights_of(plain, x))


def test_the_limit_counts_the_real_tokens_of_one_sequence():
    layer, x = layer_of("linformer(4, 8)"), torch.randn(1, 16, 16)
    real, halves = torch.arange(16)[None] % 2 == 1, torch.arange(16)[None] // 8
    equal(layer(x, key_mask=real)[:, 1::2], layer(x[:, 1::2]))
    equal(weights_of(layer, x, key_mask=real)[..., 1::2, 1::2], weights_of(layer, x[:, 1::2]))
    equal(layer(x, segments=halves)[:, 8:], layer(x[:, 8:]))
    nine = torch.arange(16)[None] > 6
    for inputs, options in [
        ([x[:, :9]], {}),
        ([x[:, :2], x[:, :9]], {}),
        ([x], {"key_mask": nine}),
        ([x], {"segments": nine.long()}),
    ]:
        with pytest.raises(RegardError, match=r"has 8 positions.*linformer\(positions=9\)"):
            layer(*inputs, **options)


@pytest.mark.parametrize("name", ["transformer:linformer(4, 32)", "gru:linformer(4, 32)"])
def test_a_translator_knows_the_limit(name):
    assert resolve(name, Scale(16, 1)).build(20).longest == 32


def test_show_and_check_keep_within_the_limit():
    assert describe_spec("linformer(4, 32)", dim=16, heads=2).length == 32
    assert describe_model("transformer:linformer(4, 32)").length == 32
    with pytest.raises(RegardError, match=r"check needs 90 positions.*linformer.* has 32"):
        check("linformer(4, 32)")


def test_a_transformer_gives_it_to_the_encoder_alone():
    settings = resolve("transformer:linformer")
    sites = settings.encoder, settings.decoder, settings.cross
    assert ["linformer" in str(site) for site in sites] == [True, False, False]


@torch.no_grad()
def test_a_cached_step_costs_the_same_for_any_length_of_context():
    layer, x, flops = layer_of("linformer(4)"), torch.randn(2, 1, 16), []
    for length in (10, 100):
        cache, context = layer.new_cache(), torch.randn(2, length, 16)
        layer(x, context, cache=cache)
        with on("reference"), FlopCounterMode(display=False) as counter:
            step = layer(x, cache=cache)
        equal(step, layer(x, context))
        flops.append(counter.get_total_flops())
    assert flops[0] == flops[1]


@torch.no_grad()
def test_a_cached_steps_mask_acts_on_that_step_alone():
    layer, x, context = layer_of("linformer(4)"), torch.randn(2, 1, 16), torch.randn(2, 9, 16)
    cache, mask = layer.new_cache(), torch.arange(9) > 2
    for _ in range(2):
        equal(layer(x, context, cache=cache, mask=mask), layer(x, context[:, 3:]))
        equal(layer(x, context, cache=cache), layer(x, context))


def test_the_kernel_reads_only_the_projected_keys():
    with watch_backends() as used, watch_calls() as calls:
        layer_of("linformer(6)")(torch.randn(2, 50, 16), key_mask=torch.rand(2, 50) < 0.8)
    assert used == {"native"}
    assert [call.shape for call in calls] == [(2, 2, 50, 6)]


def test_it_is_never_causal():
    with pytest.raises(RegardError, match=r"linformer and causal.*later keys.*causal=True"):
        layer_of("linformer", causal=True)
    layer = layer_of("linformer")
    with pytest.raises(RegardError, match="A cache needs causal self-attention or a context"):
        layer(torch.randn(1, 3, 16), cache=layer.new_cache())


@pytest.mark.parametrize("other", ["pointer", "local-m", "local-p", "coverage", "monotonic"])
def test_a_decoders_parts_that_read_single_tokens_are_refused(other):
    with pytest.raises(RegardError, match=f"linformer and {other} cannot combine"):
        layer_of(f"linformer + {other}")


def test_attend_points_to_the_layer():
    with pytest.raises(RegardError, match=r"linformer has weights.*regard\.Attention"):
        regard.attend(*qkv(5), "linformer")
