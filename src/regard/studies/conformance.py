"""The properties that every mechanism must have, measured on a layer with random weights."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from regard.backends.dispatch import BACKENDS, use_backend
from regard.catalog.mechanism import Mechanism, assemble
from regard.catalog.specs import SpecLike, as_spec
from regard.connectivity.roles import Causal, Cross, Full
from regard.core.memory import Cache
from regard.core.stages import Mixed
from regard.errors import RegardError, warn
from regard.layers.attention import Attention
from regard.layers.record import record

TOLERANCE = 1e-4
# The shortest input ends in a partial tile. The longest bounds the reference's memory.
_SHORTEST, _LONGEST = 70, 600
_BATCH, _ROWS = 3, [2, 0, 0]


@dataclass(frozen=True)
class Outcome:
    """What became of one property.

    `error` is the largest difference between two tensors that should be equal, divided by 1 plus
    the largest number expected. It and `passed` are None if the property does not apply.
    """

    name: str
    passed: bool | None
    error: float | None
    detail: str  # What was compared, where the property failed, or why it does not apply.


def check(spec: SpecLike, *, dim: int = 48, heads: int = 2, seed: int = 0) -> list[Outcome]:
    """Measures each property in every role that the spec allows: causal, full and cross.

    The input is long enough for a window to prune and for its cache to roll. PyTorch's random
    state is left as it was.
    """
    mechanism = assemble(as_spec(spec))
    if mechanism.embedded:
        reason = f"{mechanism.embedded.name} belongs to a model's embeddings, not to a layer"
        return [Outcome(rule.name, None, None, reason) for rule in _PROPERTIES]
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        time = _length(mechanism)
        trials = [_Trial(mechanism, role, dim, heads, time) for role in _roles(mechanism)]
        return [_measure(rule, trials) for rule in _PROPERTIES]


class _Trial:
    """A layer in one role, with inputs. Its keys come from `source`, which may be x itself."""

    def __init__(self, mechanism: Mechanism, role: str, dim: int, heads: int, time: int) -> None:
        self.role, self.cross = role, role == Cross.name
        self.layer = Attention(mechanism.spec, dim, heads, causal=role == Causal.name, dropout=0.25)
        for parameter in self.layer.eval().parameters():  # Zeros and identities hide mistakes.
            parameter.add_(torch.randn_like(parameter), alpha=dim**-0.5)
        # Larger inputs would give an unscaled score's whole weight to the query's own token.
        self.x = torch.randn(_BATCH, time, dim) * dim**-0.25
        self.source = torch.randn(_BATCH, time + 7, dim) * dim**-0.25 if self.cross else self.x
        # A row padded on the left, one with holes and padding on the right, and a whole one.
        self.real = torch.ones(self.source.shape[:2], dtype=torch.bool)
        self.real[0, :9] = self.real[1, 20:23] = self.real[1, -11:] = False
        self.segments = torch.bucketize(torch.arange(time), torch.tensor([5, 6, time - 20]))

    def __call__(self, x: Tensor, source: Tensor, **options: Any) -> Tensor:
        return self.layer(x, source if self.cross else None, **options)


# What was compared, the result, and what it should be.
_Comparisons = Iterator[tuple[str, Tensor, Tensor]]


@dataclass(frozen=True)
class _Property:
    name: str
    compare: Callable[[_Trial], _Comparisons]
    roles: tuple[str, ...] = (Causal.name, Full.name, Cross.name)


def _backends(trial: _Trial) -> _Comparisons:
    pairs = (trial.x.shape[1], trial.source.shape[1])
    dense = {"mask": torch.rand(_BATCH, 1, *pairs) < 0.7, "bias": torch.randn(pairs)}
    padded = {"key_mask": trial.real}
    if not trial.cross:
        padded["segments"] = trial.segments.expand(_BATCH, -1)
    calls = [({}, False), (padded, False), (dense, False), (padded | dense, True)]
    for options, dropout in calls:
        with use_backend("reference"):
            expected = _with_gradients(trial, torch.float64, options, dropout)
        for backend in BACKENDS:
            try:
                with use_backend(backend):
                    found = _with_gradients(trial, torch.float32, options, dropout)
            except RegardError:  # The reference took this call, so the backend has declined it.
                continue
            for result, wanted in zip(found, expected, strict=True):
                yield backend, result, wanted


@torch.enable_grad()
def _with_gradients(
    trial: _Trial, dtype: torch.dtype, options: dict[str, Tensor], dropout: bool
) -> list[Tensor]:
    """The output, then the gradients of the inputs, the bias and every parameter."""
    layer = copy.deepcopy(trial.layer).to(dtype).train(dropout)
    given = {"x": trial.x, **options, **({"context": trial.source} if trial.cross else {})}
    leaves = {
        name: tensor.to(dtype, copy=True).requires_grad_()
        for name, tensor in given.items()
        if tensor.is_floating_point()
    }
    with torch.random.fork_rng(devices=[]):  # Every run draws the same dropout and `dout`.
        out = layer(**given | leaves)
        dout = torch.randn(out.shape).to(dtype)
    wanted = [*leaves.values(), *layer.parameters()]
    return [out.detach(), *torch.autograd.grad(out, wanted, dout, materialize_grads=True)]


def _causality(trial: _Trial) -> _Comparisons:
    time = trial.x.shape[1]
    for cut in (1, 63, 64, time - 1):
        altered = torch.cat([trial.x[:, :cut], torch.randn_like(trial.x[:, cut:])], dim=1)
        with torch.enable_grad():
            past = trial.layer(altered.requires_grad_())[:, :cut]
            (gradient,) = torch.autograd.grad(past, altered, torch.randn_like(past))
        yield "outputs", past.detach(), trial.layer(trial.x)[:, :cut]
        yield "gradients", gradient[:, cut:], torch.zeros_like(gradient[:, cut:])


def _padding(trial: _Trial) -> _Comparisons:
    source = torch.where(trial.real[..., None], trial.source, 100 * torch.randn_like(trial.source))
    out = trial(trial.x if trial.cross else source, source, key_mask=trial.real)
    for row, side in enumerate(["left", "right", "unpadded"]):
        real = trial.real[row]
        queries = slice(None) if trial.cross else real
        alone = trial(trial.x[row, queries][None], trial.source[row, real][None])
        yield side, out[row, queries], alone[0]


def _packing(trial: _Trial) -> _Comparisons:
    packed = trial.layer(trial.x, segments=trial.segments.expand(_BATCH, -1))
    pieces = trial.x.split(trial.segments.bincount().tolist(), dim=1)
    yield "segments", packed, torch.cat([trial.layer(piece) for piece in pieces], dim=1)


def _caching(trial: _Trial) -> _Comparisons:
    time = trial.x.shape[1]
    for name, sizes in {"steps": [1] * time, "chunks": [7, 1, time - 20, 12]}.items():
        for real in (None, trial.real):
            cached = _decode(trial, real, sizes, trial.layer.new_cache())
            yield name, cached, trial(trial.x, trial.source, key_mask=real)


def _reordering(trial: _Trial) -> _Comparisons:
    cache, new = trial.layer.new_cache(), torch.randn_like(trial.x[:, :3])
    _decode(trial, trial.real, [trial.x.shape[1]], cache)
    cache.reorder(_ROWS)
    steps = torch.cat([trial.layer(step, cache=cache) for step in new.split(1, dim=1)], dim=1)
    real = trial.real if trial.cross else torch.nn.functional.pad(trial.real, (0, 3), value=True)
    x = torch.cat([trial.x[_ROWS], new], dim=1)
    yield "steps", steps, trial(x, trial.source[_ROWS], key_mask=real[_ROWS])[:, -3:]


def _decode(trial: _Trial, real: Tensor | None, sizes: list[int], cache: Cache) -> Tensor:
    masks = [real] * len(sizes) if trial.cross or real is None else real.split(sizes, dim=1)
    pieces = zip(trial.x.split(sizes, dim=1), masks, strict=True)
    return torch.cat([trial(x, trial.source, key_mask=m, cache=cache) for x, m in pieces], dim=1)


def _recording(trial: _Trial) -> _Comparisons:
    for name, dropout in {"evaluation": False, "dropout": True}.items():
        layer = copy.deepcopy(trial.layer).train(dropout)
        results: list[Mixed] = []
        layer.observers.append(lambda mixed, _, results=results: results.append(mixed))  # type: ignore[misc]
        with record(layer) as maps:
            out = layer(trial.x, trial.source if trial.cross else None, key_mask=trial.real)
        yield name, layer.projections.merge(results[0].explain(maps[""])), out


_PROPERTIES = (
    _Property("every backend equals the reference, gradients too", _backends),
    _Property("the future cannot change the past", _causality, (Causal.name,)),
    _Property("padding changes nothing", _padding),
    _Property("packing changes nothing", _packing, (Causal.name, Full.name)),
    _Property("cached steps equal one pass", _caching, (Causal.name, Cross.name)),
    _Property("a reordered cache equals one pass", _reordering, (Causal.name, Cross.name)),
    _Property("recorded weights reproduce the output", _recording),
)


def _measure(rule: _Property, trials: list[_Trial]) -> Outcome:
    errors = [
        (_error(found, expected), trial.role, what)
        for trial in trials
        if trial.role in rule.roles
        for what, found, expected in rule.compare(trial)
    ]
    if not errors:
        reason = f"it concerns {' or '.join(rule.roles)} attention, which the spec rules out"
        return Outcome(rule.name, None, None, reason)
    error, role, what = max(errors)
    if error > TOLERANCE:
        return Outcome(rule.name, False, error, f"{role}: {what}")
    roles, compared = (", ".join(dict.fromkeys(str(row[n]) for row in errors)) for n in (1, 2))
    return Outcome(rule.name, True, error, f"{roles}: {compared}")


def _error(found: Tensor, expected: Tensor) -> float:
    error = float((found - expected).abs().max() / (1 + expected.abs().max()))
    return math.inf if math.isnan(error) else error


def _roles(mechanism: Mechanism) -> list[str]:
    if mechanism.role:
        return [mechanism.role.name]
    try:
        mechanism.check_cross()
    except RegardError:
        return [Causal.name, Full.name]
    return [Causal.name, Full.name, Cross.name]


def _length(mechanism: Mechanism) -> int:
    horizon = max((pattern.horizon() or 0 for pattern in mechanism.mixer.patterns), default=0)
    if horizon >= _LONGEST - 1:
        warn(f"The window covers all {_LONGEST} tokens of the check. Check a smaller one as well.")
    return min(max(_SHORTEST, 2 * horizon + 20), _LONGEST)
