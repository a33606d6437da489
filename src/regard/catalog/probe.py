"""Checks of a user's part, so that a slip shows before any work is done."""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any, get_args

import torch
from torch import Tensor, nn

from regard.catalog.entries import AXES
from regard.catalog.specs import bind
from regard.catalog.syntax import parse_spec
from regard.core.parts import Part, Pattern, Uses, spell
from regard.core.recurrence import Decay, Features, Update
from regard.core.scores import Score
from regard.core.stages import Bias, Normalizer
from regard.errors import RegardError

_PAIRS = torch.Size((2, 4, 3, 5))  # [batch, head, query, key]


def check_kind(name: str, part: object) -> None:
    if (
        not (isinstance(part, type) and issubclass(part, Part))
        or getattr(part, "axis", "") not in AXES
    ):
        raise RegardError(
            f"{name} must be a class that extends regard.Score, Pattern, Bias, Normalizer, "
            "Features, Decay or Update."
        )
    own_init = "__init__" in vars(part) and "__dataclass_fields__" not in vars(part)
    if own_init or issubclass(part, nn.Module):
        raise RegardError(
            f"{name} is a frozen value, so it can have neither __init__ nor weights. Give its "
            "arguments as annotated fields, such as `width: int = 8`."
        )


def check_complete(name: str, part: type[Part]) -> None:
    if missing := sorted(getattr(part, "__abstractmethods__", ())):
        raise RegardError(f"{name} must define {' and '.join(missing)}.")
    if part.uses not in get_args(Uses):
        raise RegardError(  # The nearest name to "causal" would be its opposite.
            f"`uses` of {name} is {part.uses!r}. Choose from: {', '.join(sorted(get_args(Uses)))}. "
            "A part that can only be causal has 'decoder'."
        )
    for field in dataclasses.fields(part):
        if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise RegardError(f"Every name works with no arguments: give {field.name} a default.")
        if field.name in _reserved(part):
            raise RegardError(
                f"{name}: regard uses the name {field.name} in every part of this kind, so it "
                "cannot be an argument. Rename it, or for a constant leave out the annotation."
            )
    default = part()
    for field in dataclasses.fields(part):
        if not _can_be_spelled(part, field.name, getattr(default, field.name)):
            raise RegardError(
                f"{name}: a run could not save {field.name}. An argument has a name in small "
                "letters, and is a finite number, a word in small letters, True, False, None or a "
                "tuple of numbers. For a constant, leave out the annotation."
            )


def _reserved(part: type[Part]) -> set[str]:
    """The names that a part inherits from regard's protocols."""
    protocols = [base for base in part.__mro__ if base.__module__.startswith("regard.core.")]
    return {"name", *(name for base in protocols for name in vars(base))}


def _can_be_spelled(part: type[Part], field: str, value: object) -> bool:
    if value is None or isinstance(value, Tensor):
        return value is None
    try:
        return bind(parse_spec(spell(part.name, {field: value})).terms[0], part) == {field: value}
    except ValueError:
        return False


def probe(part: Part) -> None:
    """Calls the part once on tiny tensors."""
    query = torch.arange(2, 5).expand(2, 1, 3)[..., None]
    key = torch.arange(5).expand(2, 1, 1, 5)
    numbers = torch.linspace(-1, 1, 2 * 4 * 5 * 16).view(2, 4, 5, 16)
    if isinstance(part, Score):
        scores = _call(part, part.__call__, q=numbers[:, :, :3].clone(), k=numbers)
        _expect(part, scores, "each pair's score", truth=False, whole=True)
    elif isinstance(part, Normalizer):
        weights = _call(part, part.__call__, scores=numbers[:, :, :3, :5].clone())
        _expect(part, weights, "each pair's weight", truth=False, whole=True)
    elif isinstance(part, Bias):
        bias = _call(part, part.__call__, heads=_PAIRS[1], query=query, key=key)
        _expect(part, bias, "what to add to the scores", truth=False, whole=False)
    elif isinstance(part, Pattern):
        allowed = _call(part, part.allows, query=query, key=key)
        _expect(part, allowed, "True or False for each pair", truth=True, whole=False)
        _check_reach(part, query[:, 0, :, 0])
    elif isinstance(part, Features):
        features = _call(part, part.__call__, x=numbers)
        _expect_shape(part, features, "features, [batch, head, time, any width]", [2, 4, 5, None])
    elif isinstance(part, Decay):
        gate = 20 * (numbers if part.per_channel else numbers[..., :1])
        log_decay = _call(part, part.__call__, gate=gate)
        _expect_shape(part, log_decay, "log-decays, shaped as the gate", list(gate.shape))
        if not (log_decay <= 0).all():
            raise RegardError(
                f"{part.name} must return log-decays of 0 or less, whatever the gate, as "
                f"logsigmoid(gate) does. It returned {float(log_decay.max()):.3g}."
            )
    elif isinstance(part, Update):
        k, v, beta = numbers[..., 0], numbers[:, :, 0], numbers[:, :, 0, :1].sigmoid()
        state = _call(part, part.__call__, state=numbers.clone(), k=k, v=v, beta=beta)
        _expect_shape(part, state, "the new state, [batch, head, dim, value_dim]", [2, 4, 5, 16])


def _call(part: Part, method: Callable[..., Any], **given: Any) -> Any:
    try:
        inspect.signature(method).bind(*given.values())
    except TypeError:
        signature = f"{method.__name__}(self, {', '.join(given)})"
        raise RegardError(f"{part.name} must define {signature}.") from None
    with torch.random.fork_rng(devices=[]):
        return method(*given.values())


def _expect(part: Part, found: object, what: str, *, truth: bool, whole: bool) -> None:
    if isinstance(found, Tensor):
        sizes = zip(reversed(found.shape), reversed(_PAIRS), strict=False)
        fits = all(size == wanted or (size == 1 and not whole) for size, wanted in sizes)
        axes = found.ndim == 4 if whole or truth else found.ndim <= 4
        if fits and axes and (found.dtype == torch.bool) == truth:
            return
    shape = "[batch, head, query, key]" if whole else "[batch or 1, head or 1, query, key]"
    raise RegardError(
        f"{part.name} must return {what}, as a tensor of {shape}. For {list(_PAIRS)} it returned "
        f"{_described(found)}."
    )


def _expect_shape(part: Part, found: object, what: str, shape: Sequence[int | None]) -> None:
    if isinstance(found, Tensor) and found.is_floating_point() and found.ndim == len(shape):
        fits = (wanted in (None, size) for size, wanted in zip(found.shape, shape, strict=True))
        if all(fits):
            return
    sizes = ", ".join("any" if size is None else str(size) for size in shape)
    raise RegardError(
        f"{part.name} must return {what}. In place of [{sizes}] it returned {_described(found)}."
    )


def _described(found: object) -> str:
    if isinstance(found, Tensor):
        return f"{found.dtype} {list(found.shape)}"
    return "nothing" if found is None else f"a {type(found).__name__}"


def _check_reach(part: Pattern, query: Tensor) -> None:
    reach = _call(part, part.reach, query=query)
    if reach is None and type(part).reach is Pattern.reach:
        return
    pairs = reach if isinstance(reach, list | tuple) and reach else [None]
    for pair in pairs:
        ends = pair if isinstance(pair, list | tuple) and len(pair) == 2 else [None]
        if not all(isinstance(end, Tensor) and end.shape == query.shape for end in ends):
            raise RegardError(
                f"{part.name}: reach must return a list of (first, last) pairs of tensors that are "
                "shaped as query, such as [(query - 7, query + 1)]."
            )
