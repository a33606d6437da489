import itertools

import pytest
import torch
from torch.nn.functional import conv1d, pad, silu

from regard.backends.convolution import convolve, reference
from tests.harness import each_kernel, equal, on, threads


def floats(time, channels=5, width=4, batch=3):
    shapes = (batch, time, channels), (channels, width), (channels,), (batch, width - 1, channels)
    return [torch.randn(shape) for shape in shapes]


def holes(time):
    """Rows padded on the left, on the right, and here and there."""
    at = torch.arange(time)
    return torch.stack([at >= time // 2, at < time // 3, torch.rand(time) < 0.6])


def documents(time):
    return (torch.rand(3, time) < 0.3).cumsum(1)


def loop(x, weight, bias, history, key_mask, segments):
    y, width, kept = torch.zeros_like(x), weight.shape[1], []
    for b in range(len(x)):
        blank = [torch.zeros_like(bias)] * (width - 1)
        seen, segment = blank if history is None else list(history[b]), None
        for t in range(x.shape[1]):
            if key_mask is not None and not key_mask[b, t]:
                continue
            if segments is not None and segments[b, t] != segment:
                seen, segment = blank, segments[b, t]
            seen = [*seen, x[b, t]]
            y[b, t] = silu(bias + (torch.stack(seen[-width:], 1) * weight).sum(1))
        kept.append(torch.stack(seen[1 - width :]))
    return y, torch.stack(kept)


def outcome(function, learned, key_mask=None, segments=None, through=(0, 1)):
    """Both results, and the gradients from the ones named by `through`."""
    leaves = [None if x is None else x.detach().requires_grad_() for x in learned]
    results = function(*leaves, key_mask, segments)
    used = [results[n] for n in through]
    given = [torch.arange(y.numel()).sin().view(y.shape).to(y) for y in used]
    wanted = [x for x in leaves if x is not None]
    return [*results, *torch.autograd.grad(used, wanted, given, materialize_grads=True)]


def equals_definition(learned, *rest, tolerance=1e-4, **options):
    found = outcome(convolve, learned, *rest, **options)
    exact = [None if x is None else x.double() for x in learned]
    equal(found, outcome(reference, exact, *rest, **options), tolerance)
    return found


def test_the_definition_is_a_causal_conv1d():
    x, weight, bias, _ = floats(9)
    expected = silu(conv1d(pad(x.mT, (3, 0)), weight[:, None], bias, groups=5)).mT
    equal(reference(x, weight, bias, None, None, None), (expected, x[:, -3:]))


@pytest.mark.parametrize("time", [0, 1, 2, 17])
@pytest.mark.parametrize("padded", [False, True])
def test_the_definition_skips_padding_restarts_at_segments_and_carries_history(time, padded):
    x, weight, bias, history = floats(time)
    key_mask = holes(time) if padded else None
    carried = x, weight, bias, history, key_mask, None
    equal(reference(*carried), loop(*carried))
    packed = x, weight, bias, None, key_mask, documents(time)
    equal(reference(*packed)[0], loop(*packed)[0])


@each_kernel
@pytest.mark.parametrize(
    ("time", "channels", "width"),
    [(0, 5, 4), (1, 16, 4), (2, 3, 7), (9, 1, 1), (128, 19, 2), (259, 35, 4), (5, 530, 3)],
)
def test_the_kernel_equals_the_definition(backend, time, channels, width):
    x, weight, bias, history = floats(time, channels, width)
    with on(backend):
        for key_mask in (None, holes(time)):
            real = x if key_mask is None else x.where(key_mask[..., None], torch.nan)
            equals_definition([real, weight, bias, history], key_mask)
            equals_definition([real, weight, None, None], key_mask, documents(time).int())


def test_a_filter_may_be_wider_than_a_block_of_tokens():
    equals_definition(floats(140, 2, 135), holes(140), tolerance=1e-3)


@pytest.mark.parametrize("through", [[0], [1]], ids=["result", "history"])
@pytest.mark.parametrize("time", [1, 130])
def test_either_result_alone_has_gradients(time, through):
    equals_definition(floats(time), holes(time), through=through)


def test_empty_batches_and_rows_of_padding_give_zero_gradients():
    equals_definition(floats(4, batch=0))
    equals_definition(floats(4, channels=0))
    equals_definition(floats(4), torch.zeros(3, 4, dtype=torch.bool))


def test_any_strides_will_do():
    x, weight, bias, history = floats(7, 20)
    sliced = [torch.randn(7, 3, 50).transpose(0, 1)[..., 3:23], weight, bias, history[:1]]
    sliced[3] = sliced[3].expand_as(history)
    equals_definition(sliced, holes(7)[:1].expand(3, 7))
    spread = [torch.stack([t, t], -1)[..., 0] for t in (x, weight, bias, holes(7), documents(7))]
    equals_definition([*spread[:3], None], *spread[3:])


def test_shapes_that_only_broadcast_do_not_reach_the_kernel():
    x, weight, bias, history = floats(7)
    equals_definition([x, weight[:1], bias, history])
    equals_definition([x, weight, bias[:1], None], None, documents(7)[:1])
    with pytest.raises(RuntimeError, match="Sizes of tensors must match"):
        convolve(x, weight, bias, history[:1], None, None)


@each_kernel
def test_huge_inputs_stay_finite_and_nan_stays_in_its_segment(backend):
    x, weight, bias, _ = floats(8)
    segments = (torch.arange(8) // 4).expand(3, 8)
    with on(backend):
        equals_definition([x * 1e4, weight, bias, None], tolerance=1e-2)
        x[:, 3] = torch.nan
        y, _, dx, *_ = outcome(convolve, [x, weight, bias, None], None, segments)
    assert y[:, 3].isnan().all() and y[:, 4:].isfinite().all() and dx[:, 4:].isfinite().all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_floats_are_summed_in_float32(dtype):
    learned = [x.to(dtype) for x in floats(9)]
    wide = convolve(*[x.float() for x in learned], None, None)
    found = equals_definition(learned, tolerance=5e-2)
    assert all(x.dtype == dtype for x in found) and torch.equal(found[0], wide[0].to(dtype))


def test_neither_threads_nor_pieces_change_a_bit():
    x, weight, bias, history = learned = floats(300, 70)
    with threads(1):
        alone = outcome(convolve, learned)
    with threads(3):
        assert all(map(torch.equal, outcome(convolve, learned), alone))
    pieces = []
    for first, last in itertools.pairwise([0, 1, 3, 3, 300]):
        y, history = convolve(x[:, first:last], weight, bias, history, None, None)
        pieces.append(y)
    assert torch.equal(torch.cat(pieces, 1), alone[0]) and torch.equal(history, alone[1])
