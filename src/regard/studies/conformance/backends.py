"""Every backend against the reference, gradients too."""

import copy
from collections.abc import Iterator
from contextlib import nullcontext

import torch
from torch import Tensor

from regard.backends import tiled
from regard.backends.dispatch import BACKENDS, declines, use_backend, watch_calls
from regard.errors import RegardError
from regard.studies.conformance.outcome import Comparison
from regard.studies.conformance.trial import BATCH, Trial
from regard.studies.specimens.stack import Stack

_OUTPUT, _INPUTS = "output", ("x", "context")


def compare(trial: Trial) -> Iterator[Comparison]:
    exact, training = copy.deepcopy(trial.stack).double(), copy.deepcopy(trial.stack).train()
    roomy = trial.with_room(padded=True, packed=True)
    padded = {"key_mask": roomy.real}
    if not trial.cross:
        padded["segments"] = roomy.segments

    yield from on_each(trial, trial.stack, exact, {}, "a plain call")
    yield from on_each(roomy, trial.stack, exact, padded, "a padded call")
    dense = _dense(trial)
    try:
        trial(trial.x, trial.source, **dense)
    except RegardError:  # A mechanism may refuse these, as long as it does not ignore them.
        pass
    else:
        yield from on_each(trial, trial.stack, exact, dense, "a call with a mask and a bias")
        padded |= dense if roomy is trial else _dense(roomy)
    # Noise that a part draws in training would differ in float64.
    yield from on_each(roomy, training, None, padded, "a padded call with dropout")


def _dense(trial: Trial) -> dict[str, Tensor]:
    pairs = (trial.time, trial.source.shape[1])
    return {"mask": torch.rand(BATCH, 1, *pairs) < 0.7, "bias": torch.randn(pairs)}


def on_each(
    trial: Trial, stack: Stack, exact: Stack | None, options: dict[str, Tensor], case: str
) -> Iterator[Comparison]:
    with use_backend("reference"):
        with watch_calls() as calls:
            reference = _with_gradients(trial, stack, options, torch.float32)
        expected = _with_gradients(trial, exact, options, torch.float64) if exact else reference

    taken = {name: [not declines(name, call) for call in calls] for name in BACKENDS}
    names = [name for name, each in taken.items() if all(each)]
    if any(any(taken[kernel]) and kernel not in names for kernel in ("native", "triton")):
        names.append("mixed")  # Dispatch shares the calls out among the backends.
    for name in names:
        found = reference
        if name != "reference":
            forced = nullcontext() if name == "mixed" else use_backend(name)
            with forced, tiled.blocks_of(trial.time // 3 + 1):
                found = _with_gradients(trial, stack, options, torch.float32)
        for of, wanted in expected.items():
            result = "the output" if of == _OUTPUT else f"the gradient of {of}"
            what = f"{result} of {case} on the {name} backend, against the reference's"
            yield Comparison(name, what, found[of], wanted, by_token=of in (_OUTPUT, *_INPUTS))


@torch.enable_grad()
def _with_gradients(
    trial: Trial, stack: Stack, options: dict[str, Tensor], dtype: torch.dtype
) -> dict[str, Tensor]:
    """The output, then the gradients of the inputs, the bias and every parameter."""
    given = {"x": trial.x, **({"context": trial.source} if trial.cross else {}), **options}
    leaves = {
        name: tensor.to(dtype, copy=True).requires_grad_()
        for name, tensor in given.items()
        if tensor.is_floating_point()
    }
    with torch.random.fork_rng(devices=[]):  # Every run draws the same dropout and `dout`.
        out = stack(**given | leaves)
        dout = torch.randn(out.shape, device="cpu").to(out.device, dtype)
    leaves |= {name: p for name, p in stack.named_parameters() if p.requires_grad}
    gradients = torch.autograd.grad(out, [*leaves.values()], dout, materialize_grads=True)
    return {_OUTPUT: out.detach(), **dict(zip(leaves, gradients, strict=True))}
