"""The contract of padding, packing and recording, in both parts that compress their keys."""

import pytest
import torch

import regard
from regard import RegardError
from regard.backends.dispatch import watch_calls
from regard.studies.conformance import check
from tests.harness import equal, layer_of, qkv, weights_of, with_gradients
from tests.oracles import merged, projected

each_spec = pytest.mark.parametrize("spec", ["linformer(3)", "nystrom(3)", "nystrom(3, 5)"])
each_name = pytest.mark.parametrize("name", ["linformer", "nystrom"])
LENGTHS = [[5, 1, 12, 7], [2, 20, 3]]
SEGMENTS = torch.stack([torch.tensor(row).repeat_interleave(torch.tensor(row)) for row in LENGTHS])


@each_spec
def test_packed_sequences_with_holes_equal_their_real_tokens_alone(spec):
    layer, x, real = layer_of(spec), torch.randn(2, 25, 16), torch.rand(2, 25) < 0.8

    def alone(x):
        rows = [zip(x[n].split(of), real[n].split(of), strict=True) for n, of in enumerate(LENGTHS)]
        return torch.cat([layer(piece[None, kept])[0] for row in rows for piece, kept in row])

    found = with_gradients(lambda x: layer(x, key_mask=real, segments=SEGMENTS)[real], x)
    equal(found, with_gradients(alone, x))


@each_spec
@pytest.mark.parametrize("segments", [None, SEGMENTS], ids=["padded", "packed"])
def test_recorded_weights_give_the_output_and_none_is_on_padding_or_another_sequence(
    spec, segments
):
    layer, x = layer_of(spec, dropout=0.3).train(), torch.randn(2, 25, 16)
    real = torch.rand(2, 25) < 0.8
    with regard.record(layer) as maps:
        out = layer(x, key_mask=real, segments=segments)
    equal(merged(layer, maps[""] @ projected(layer, x)[2]), out)
    seen = real[:, None] & (True if segments is None else segments[:, None] == segments[..., None])
    assert not maps[""].masked_select(~seen[:, None]).any()


@each_spec
def test_a_row_of_padding_gives_zeros_and_leaves_its_neighbour_alone(spec):
    layer, x = layer_of(spec, bias=False), torch.randn(2, 9, 16)
    real = torch.tensor([[False], [True]]).expand(2, 9)
    out, dx = with_gradients(lambda x: layer(x, key_mask=real), x)
    assert not out[0].any() and not dx[0].any() and dx.isfinite().all()
    assert not weights_of(layer, x, key_mask=real)[0].any()
    equal(out[1:], layer(x[1:]))


@each_spec
@pytest.mark.parametrize("shape", [(0, 5), (2, 0)], ids=str)
def test_an_empty_input_may_be_packed(spec, shape):
    x, segments = torch.randn(*shape, 16), torch.zeros(shape, dtype=torch.long)
    assert with_gradients(lambda x: layer_of(spec)(x, segments=segments), x)[0].shape == x.shape


@each_spec
def test_a_mask_of_keys_is_padding(spec):
    layer, x = layer_of(spec), torch.randn(2, 14, 16)
    first, second = torch.rand(2, 2, 14) < 0.8
    equal(layer(x, key_mask=first, mask=second[:, None, None]), layer(x, key_mask=first & second))


@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_nan_in_padded_keys_and_values_reaches_no_gradient(poison):
    (q, k, v), real = qkv(14), (torch.rand(2, 14) < 0.7)[:, None, :, None]

    def attend(*inputs):
        return regard.attend(*inputs, "nystrom(3)", mask=real.mT)

    found = with_gradients(attend, q, k.where(real, poison), v.where(real, poison))
    equal(found, with_gradients(attend, q, k, v))


@each_spec
def test_short_sequences_are_not_filled_up_to_the_length_of_a_long_one(spec):
    segments = torch.cat([torch.zeros(100, dtype=torch.long), torch.arange(100) + 1])[None]
    with watch_calls() as calls:
        layer_of(spec)(torch.randn(1, 200, 16), segments=segments)
    assert sum(rows * queries * keys for rows, _, queries, keys in (c.shape for c in calls)) <= 700


@each_name
@pytest.mark.parametrize(
    ("other", "reason"),
    [
        *((name, "position") for name in ("alibi", "t5-bias", "shaw", "transformer-xl", "deberta")),
        *((name, "single tokens") for name in ("sliding-window", "chunked", "bigbird", "lsh")),
        *((name, "caches a key") for name in ("paged", "quantized-kv")),
    ],
)
def test_parts_that_need_single_tokens_are_refused(name, other, reason):
    with pytest.raises(RegardError, match=f"{name} and {other} cannot combine: .*{reason}"):
        layer_of(f"{name} + {other}")


@pytest.mark.parametrize(
    "spec",
    [
        "nystrom(4, convolution=5) + grouped-query(2) + rope + differential + soft-cap(3)",
        "linformer(5) + latent + learned-sinks + gated-output + split-kv",
    ],
)
def test_combinations_have_every_property(spec):
    assert [outcome for outcome in check(spec) if outcome.passed is False] == []
