"""What the parts share that go through the queries one after another."""

import pytest
import torch

import regard
from regard import RegardError
from regard.scoring import stepping
from tests.harness import equal, layer_of, on, weights_of
from tests.stepping import REAL

each_part = pytest.mark.parametrize("spec", ["coverage", "location-sensitive(3, 5)", "monotonic"])


@each_part
def test_recomputing_nested_blocks_changes_no_result_and_no_gradient(monkeypatch, spec):
    layer = layer_of(f"{spec} + pointer", dropout=0.3).train()
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(3, 9, 16), (3, 9, 16), (9, 9)]]

    def run():
        torch.manual_seed(1)
        cache = layer.new_cache()
        with regard.extra_losses() as extra:
            out = layer(*inputs[:2], bias=inputs[2], key_mask=REAL, cache=cache)
        results = [out, *cache.state.values(), *[extra.total()] * (spec == "coverage")]
        total = sum((x * torch.randn(x.shape)).sum() for x in results)
        return [*results, *torch.autograd.grad(total, [*inputs, *layer.parameters()])]

    expected = run()
    for name, value in {"_SHORT": 0, "_STEPS": 2, "_BLOCKS": 2}.items():
        monkeypatch.setattr(stepping, name, value)
    equal(run(), expected)


@each_part
def test_each_head_carries_a_state_of_its_own(spec):
    both, single = layer_of(spec, 16, 2), layer_of(spec, 8, 1)
    single.load_state_dict({name: value[1:] for name, value in both.state_dict().items()})
    z, h = torch.randn(2, 4, 16), torch.randn(2, 5, 16)
    equal(both(z, h)[..., 8:], single(z[..., 8:], h[..., 8:]))


@pytest.mark.parametrize("spec", ["coverage", "location-sensitive", "monotonic(noise=0)"])
def test_dropout_thins_each_step_anew_and_leaves_the_state_whole(spec):
    layer, z, h = layer_of(spec, dropout=0.5), torch.randn(3, 6, 16), torch.randn(3, 9, 16)
    whole, thinned = weights_of(layer, z, h), weights_of(layer.train(), z, h)
    kept = thinned > 0
    equal(thinned, 2 * whole * kept)
    assert not torch.equal(kept[:, :, 0], kept[:, :, 1])


@pytest.mark.pitfall("M2")
def test_nan_in_a_state_that_the_mask_hides_reaches_no_output():
    layer, z, h = layer_of("coverage"), torch.randn(3, 4, 16), torch.randn(3, 9, 16)
    spoiled = h.where(REAL[..., None], torch.nan)
    equal(layer(z, spoiled, mask=REAL[:, None, None]), layer(z, h, key_mask=REAL))


@each_part
def test_a_forced_kernel_is_refused_with_the_reason(spec):
    with on("native"), pytest.raises(RegardError, match="weights of the one before"):
        layer_of(spec)(*torch.randn(2, 1, 3, 16))


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("coverage + location-sensitive", "in its own way"),
        ("monotonic + coverage", "in its own way"),
        ("coverage + luong-dot", "hidden layer"),
        ("scaled-dot + location-sensitive", "hidden layer"),
        ("coverage + flash", "in its own way"),
        ("split-kv + monotonic", "in pieces"),
        ("monotonic + sparsemax", "one normaliser"),
        ("monotonic + learned-sinks", "softmax's denominator"),
        ("coverage + causal", "reads another sequence"),
    ],
)
def test_what_cannot_combine_is_refused_with_the_reason(spec, reason):
    with pytest.raises(RegardError, match=reason):
        layer_of(spec)
