"""The properties, each with what it compares and what usually breaks it."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from regard.core.stages import Mixed
from regard.layers.attention import Attention
from regard.layers.record import record
from regard.studies.conformance import backends, caching
from regard.studies.conformance.outcome import Comparison
from regard.studies.conformance.trial import Trial

T = TypeVar("T")


@dataclass(frozen=True)
class Property(Generic[T]):
    name: str
    compare: Callable[[T], Iterator[Comparison]]
    cause: str
    applies: Callable[[T], bool] = lambda trial: True
    scope: str = ""  # `applies` in words.


def _causality(trial: Trial) -> Iterator[Comparison]:
    expected = trial.stack(trial.x)
    beyond = f" beyond the prefix of {trial.prefix}" if trial.prefix else ""
    for cut in sorted({max(cut, trial.prefix) for cut in (1, 33, 63, 64, trial.time - 1)}):
        altered = torch.cat([trial.x[:, :cut], torch.randn_like(trial.x[:, cut:])], dim=1)
        with torch.enable_grad():
            past = trial.stack(altered.requires_grad_())[:, :cut]
            (gradient,) = torch.autograd.grad(past, altered, torch.randn_like(past))
        what = f"the outputs before token {cut}, with and without a change from there on"
        yield Comparison("outputs", what, past.detach(), expected[:, :cut])
        what = f"the gradient that the outputs before token {cut} send to later tokens, against 0"
        later, tokens = gradient[:, cut:], torch.arange(cut, trial.time)
        yield Comparison("gradients" + beyond, what, later, torch.zeros_like(later), tokens=tokens)


def _padding(trial: Trial) -> Iterator[Comparison]:
    trial = trial.with_room(padded=True)
    source = torch.where(trial.real[..., None], trial.source, 100 * torch.randn_like(trial.source))
    out = trial(trial.x if trial.cross else source, source, key_mask=trial.real)
    rows = {
        "left": "padded on the left",
        "right": "with a hole, and padded on the right",
        "beside": "beside padded ones",
    }
    for row, (label, how) in enumerate(rows.items()):
        real = trial.real[row]
        queries = torch.arange(trial.time) if trial.cross else real.nonzero()[:, 0]
        alone = trial(trial.x[row, queries][None], trial.source[row, real][None])
        what = f"a row {how}, against its real tokens alone"
        yield Comparison(label, what, out[row, queries][None], alone, tokens=queries)


def _packing(trial: Trial) -> Iterator[Comparison]:
    trial = trial.with_room(packed=True)
    packed = trial.stack(trial.x, segments=trial.segments)
    lengths = trial.segments[0].bincount().tolist()
    alone = torch.cat([trial.stack(piece) for piece in trial.x.split(lengths, dim=1)], dim=1)
    what = f"sequences of {lengths} tokens packed in a row, against each alone"
    yield Comparison("segments", what, packed, alone)


def recorded(trial: Trial, **options: Any) -> Iterator[Comparison]:
    trial = trial.with_room(padded=True)
    for label, dropout in {"evaluation": False, "dropout": True}.items():
        stack = copy.deepcopy(trial.stack).train(dropout)
        layer = stack.layers[-1]
        results, outputs = listen(layer)
        with record(layer) as maps:
            stack(trial.x, trial.source if trial.cross else None, key_mask=trial.real, **options)
        explained = layer.projections.merge(results[0].explain(maps[""]))
        what = f"the values summed by the recorded weights, against the output, with {label}"
        yield Comparison(label, what, explained, outputs[0])


def listen(layer: Attention) -> tuple[list[Mixed], list[Tensor]]:
    results: list[Mixed] = []
    outputs: list[Tensor] = []
    layer.observers.append(lambda mixed, cache: results.append(mixed))
    layer.register_forward_hook(lambda module, inputs, out: outputs.append(out))
    return results, outputs


_CACHED = "causal and cross-attention, which have a cache"
PROPERTIES: tuple[Property[Trial], ...] = (
    Property(
        "every backend equals the reference, gradients too",
        backends.compare,
        "The tiled backend hands a part some of the queries and keys at a time, so the part must "
        "treat each pair, or each row, by itself: by its positions, and never by its index or by "
        "the tensor's length. A pattern's reach() must give the keys that allows() does. A result "
        "that is not finite often comes from the -inf of a masked score, or from a norm of 0.",
    ),
    Property(
        "the future cannot change the past",
        _causality,
        "A part mixes tokens before the mask applies: a mean, norm, maximum or shift along the "
        "axis of the keys or of the queries lets later tokens reach earlier ones.",
        lambda trial: trial.causal,
        "causal attention",
    ),
    Property(
        "padding changes nothing",
        _padding,
        "A part counts padding as tokens: it uses the number of keys, or a key's index in place "
        "of its position, or a statistic over all the keys. Count the scores above -inf, and use "
        "the positions that the part is given.",
    ),
    Property(
        "packing changes nothing",
        _packing,
        "A part treats the row as one sequence: it uses indices, the row's length or a statistic "
        "over the row. Positions start again from 0 in each packed sequence.",
        lambda trial: not trial.cross,
        "self-attention",
    ),
    Property(
        "cached steps equal one pass",
        caching.equals_one_pass,
        "A wrong offset: with a cache, a call's first query is not token 0, so use the positions "
        "that the part is given and not arange(). Or the part depends on how many keys there are "
        "so far, or a pattern's horizon() is too short, so that the cache drops keys still needed.",
        caching.cached,
        _CACHED,
    ),
    Property(
        "a reordered cache equals those rows afresh",
        caching.reorders,
        "If cached steps fail too, mend those first. Otherwise something is kept for each row "
        "outside the cache, where reorder() cannot move it.",
        caching.cached,
        _CACHED,
    ),
    Property(
        "a lossy cache ignores batching",
        caching.ignores_batching,
        "The cache must drop keys token by token, and not once for each call; and padding must "
        "neither take a token's place in it nor count towards what it keeps.",
        caching.drops,
        "a cache that drops keys which a pass would read",
    ),
    Property(
        "a rounding cache keeps every key nearly",
        caching.keeps_nearly,
        "What the cache gives back is further from what it was given than half its step, or "
        "a kernel reads its packed keys otherwise than the reference does.",
        caching.rounds,
        "a cache that rounds its keys",
    ),
    Property(
        "a bounded cache stops growing",
        caching.stops_growing,
        "The cache says that it drops keys, but keeps something for every token.",
        caching.bounded,
        "a cache of bounded size",
    ),
    Property(
        "recorded weights reproduce the output",
        recorded,
        "Recording computes the weights again, so a part must give the same result twice: it may "
        "neither draw random numbers nor keep state. A pattern's reach() must agree with allows().",
    ),
)
