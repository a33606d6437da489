"""fla's kernels, held to the recurrence token by token."""

import pytest
import torch
from torch.nn.functional import normalize

import regard
from regard.backends.dispatch import watch_backends
from tests.gpu import distance
from tests.harness import with_gradients

pytest.importorskip("fla")
each_recurrence = pytest.mark.parametrize(
    ("decay", "delta"), [(d, delta) for d in (None, "head", "channel") for delta in (False, True)]
)


def inputs(decay, delta, time=130, dim=16, value_dim=16, steepest=0.3):
    q, k = normalize(torch.randn(2, 3, 4, time, dim), dim=-1).bfloat16()
    given = {"q": q, "k": k, "v": torch.randn(3, 4, time, value_dim).bfloat16()}
    given["state"] = torch.randn(3, 4, dim, value_dim)
    if decay:
        given["log_decay"] = -steepest * torch.rand(3, 4, time, *[dim] * (decay == "channel"))
    return given | ({"beta": torch.rand(3, 4, time)} if delta else {})


def scanned(given, convert, **options):
    """The output and the last state, as one tensor; and the gradients."""

    def function(*tensors):
        out, state = regard.scan(**dict(zip(given, tensors, strict=True)), **options)
        return torch.cat([out.flatten().to(state.dtype), state.flatten()])

    tensors = [convert(x) for x in given.values()]
    return with_gradients(function, *tensors) if torch.is_grad_enabled() else [function(*tensors)]


def agrees(given, segments=None, compared=None):
    with watch_backends() as used:
        found = scanned(
            given, torch.Tensor.cuda, segments=segments if segments is None else segments.cuda()
        )
    assert used == {"fla"}
    assert all(x.isfinite().all() for x in found)
    with regard.use_backend("reference"):
        expected = scanned(given, torch.Tensor.double, segments=segments)
    errors = [distance([a], [b]) for a, b in zip(found, expected, strict=True)]
    assert max(errors[:compared]) < 2e-2, errors


@pytest.mark.gpu
@each_recurrence
def test_a_scan_a_step_odd_widths_packing_and_steep_decay(decay, delta):
    """R1, R2, R4. They are one test, since fla takes a minute to tune each recurrence."""
    agrees(inputs(decay, delta))
    with torch.no_grad():
        agrees(inputs(decay, delta, time=1))
    agrees(inputs(decay, delta, dim=7, value_dim=3))
    agrees(
        inputs(decay, delta),
        torch.bucketize(torch.arange(130), torch.tensor([4, 5, 75])).repeat(3, 1),
    )
    if decay:
        steep = inputs(decay, delta, steepest=100)
        steep["log_decay"][:, :, 70] = -torch.inf
        agrees(steep, compared=4)  # The decay's gradient is then smaller than the others' rounding.


@pytest.mark.gpu
def test_a_second_derivative_is_refused():
    """D7"""
    given = {name: x.cuda().requires_grad_() for name, x in inputs("channel", False).items()}
    with pytest.raises(regard.RegardError, match="no second derivative"):
        torch.autograd.grad(regard.scan(**given)[0].sum(), given["q"], create_graph=True)
