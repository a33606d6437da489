"""The properties of an arrangement, measured on its module."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import torch
from torch import Tensor

from regard.backends import tiled
from regard.backends.dispatch import BACKENDS, declines, use_backend, watch_calls
from regard.layers.attention import Attention, attention_layers
from regard.layers.record import record
from regard.nn import record_gates
from regard.studies.conformance.outcome import Comparison
from regard.studies.conformance.properties import Property, listen
from regard.studies.conformance.trial import BATCH, randomise, real_tokens
from regard.studies.specimens.arrangements import Specimen, output

_STEP = 1e-6  # Of the finite differences.


class ModuleTrial:
    """An arrangement's module, with random weights and inputs."""

    def __init__(self, role: str, specimen: Specimen, dim: int) -> None:
        self.role, self.kind = role, specimen.kind
        self.module = randomise(specimen.module, dim)
        self.x = torch.randn(BATCH, *specimen.shape) * dim**-0.25
        self.real = real_tokens(self.x.shape[1]) if self.kind == "set" else None

    def __call__(self, x: Tensor, **options: Any) -> Tensor:
        return output(self.module, x, **options)

    def nudged(self) -> Self:
        other = copy.copy(self)
        other.x = self.x * (1 + 0.01 * torch.randn_like(self.x))
        return other

    @property
    def layers(self) -> dict[str, Attention]:
        return attention_layers(self.module)

    @property
    def padding(self) -> dict[str, Tensor]:
        return {} if self.real is None else {"key_mask": self.real}


def _compared(label: str, what: str, found: Tensor, expected: Tensor) -> Comparison:
    return Comparison(label, what, found, expected, by_token=False)


@torch.enable_grad()
def _with_gradients(trial: ModuleTrial, dtype: torch.dtype) -> dict[str, Tensor]:
    module, x = copy.deepcopy(trial.module).to(dtype), trial.x.to(dtype, copy=True)
    leaves = {"x": x.requires_grad_(), **dict(module.named_parameters())}
    out = output(module, x, **trial.padding)
    dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(0)).to(dtype)
    gradients = torch.autograd.grad(out, [*leaves.values()], dout, materialize_grads=True)
    named = {f"the gradient of {name}": x for name, x in zip(leaves, gradients, strict=True)}
    return {"the output": out.detach(), **named}


def _backends(trial: ModuleTrial) -> Iterator[Comparison]:
    with watch_calls() as calls:
        trial(trial.x, **trial.padding)
    with use_backend("reference"):
        expected = _with_gradients(trial, torch.float64)
    taking = [name for name in BACKENDS if not any(declines(name, call) for call in calls)]
    for name in taking if calls else ["reference"]:
        with use_backend(name), tiled.blocks_of(3):
            found = _with_gradients(trial, torch.float32)
        for of, wanted in expected.items():
            what = f"{of} on the {name} backend, against the reference's in float64"
            yield _compared(name if calls else "plain PyTorch", what, found[of], wanted)


def _differences(trial: ModuleTrial) -> Iterator[Comparison]:
    module, x = copy.deepcopy(trial.module).double(), trial.x.double()
    for name, leaf in {"x": x.requires_grad_(), **dict(module.named_parameters())}.items():
        with torch.enable_grad():
            out = output(module, x, **trial.padding)
            dout, direction = torch.randn_like(out), torch.randn_like(leaf)
            (gradient,) = torch.autograd.grad(out, leaf, dout, materialize_grads=True)
        ends = []
        for steps in (1, -2):
            leaf.add_(direction, alpha=steps * _STEP)
            ends.append((output(module, x, **trial.padding) * dout).sum())
        leaf.add_(direction, alpha=_STEP)
        what = f"the gradient of {name} in a random direction, against a finite difference"
        slope = (ends[0] - ends[1]) / (2 * _STEP)
        yield _compared(
            "input" if leaf is x else "weights", what, (gradient * direction).sum(), slope
        )


def _batching(trial: ModuleTrial) -> Iterator[Comparison]:
    alone = torch.cat([trial(x) for x in trial.x.split(1)])
    yield _compared("evaluation", "a batch, against each example alone", trial(trial.x), alone)


def _padding(trial: ModuleTrial) -> Iterator[Comparison]:
    assert trial.real is not None
    out = trial(trial.x.where(trial.real[..., None], torch.nan), key_mask=trial.real)
    alone = torch.cat([trial(x[real][None]) for x, real in zip(trial.x, trial.real, strict=True)])
    yield _compared("left, right", "rows padded with NaN, against their real tokens", out, alone)


def _order(trial: ModuleTrial) -> Iterator[Comparison]:
    shuffled = trial(trial.x[:, torch.randperm(trial.x.shape[1])])
    yield _compared("shuffled", "a shuffled input, against the input", shuffled, trial(trial.x))


def _apart(trial: ModuleTrial) -> Iterator[Comparison]:
    """The last pixel belongs to the last token, and the last step to the last channel."""
    altered = trial.x.clone()
    altered.flatten(1)[:, -1] += 1
    changed = (trial(altered) != trial(trial.x)).flatten(2).any(2).float()
    last = torch.zeros_like(changed).index_fill(1, torch.tensor(-1), 1)
    label = "patches" if trial.kind == "patches" else "channels"
    yield _compared(
        label, f"the {label} that the last number changes, against its own", changed, last
    )


def _recording(trial: ModuleTrial) -> Iterator[Comparison]:
    trial = copy.deepcopy(trial)
    heard = {name: listen(layer) for name, layer in trial.layers.items()}
    with record(trial.module) as maps, record_gates(trial.module) as gates:
        out = trial(trial.x, **trial.padding)
    for name, (results, outputs) in heard.items():
        explained = trial.layers[name].projections.merge(results[0].explain(maps[name]))
        what = f"the values summed by the recorded weights of {name}, against its output"
        yield _compared(name, what, explained, outputs[0])
    if gates:
        gated = trial.x
        for gate in gates.values():
            gated = gated * gate
        yield _compared(", ".join(gates), "the input times the recorded gates", gated, out)


_SETS = "the modules that read a set"
PROPERTIES: tuple[Property[ModuleTrial], ...] = (
    Property(
        "every backend equals the reference, gradients too",
        _backends,
        "A part of the module's layers fails by itself: check the spec without the arrangement.",
    ),
    Property(
        "gradients equal finite differences",
        _differences,
        "A part detaches something that its result depends on, or has a wrong backward rule.",
    ),
    Property(
        "the other examples of a batch change nothing",
        _batching,
        "A part uses a statistic over the batch, or an example's place in it.",
    ),
    Property(
        "padding changes nothing",
        _padding,
        "Some layer reads the input without its key_mask.",
        lambda trial: trial.kind == "set",
        _SETS,
    ),
    Property(
        "the order of the input changes nothing",
        _order,
        "A layer that reads the input uses its tokens' places.",
        lambda trial: trial.kind == "set",
        _SETS,
    ),
    Property(
        "each unit reads only its own numbers",
        _apart,
        "The input is cut along the wrong axis, or in the wrong order.",
        lambda trial: trial.kind in ("patches", "series"),
        "the modules that cut an input into patches",
    ),
    Property(
        "recorded weights reproduce the output",
        _recording,
        "Recording computes the weights again, so a part must give the same result twice.",
        lambda trial: bool(trial.layers) or trial.kind == "gates",
        "the modules that attend or gate",
    ),
)
