"""What a cache must do. A lossy one is held to what it declares in place of one pass."""

from collections.abc import Iterator

import torch

from regard.backends.dispatch import use_backend
from regard.cache.rolling import RollingCache
from regard.cache.state import StateCache
from regard.core.memory import Memory
from regard.core.packed import dense
from regard.studies.conformance.outcome import TOLERANCE, Comparison
from regard.studies.conformance.trial import Trial

_ROWS = [2, 0, 0]
_FED = {"steps": "one token at a time", "chunks": "in chunks"}


def cached(trial: Trial) -> bool:
    return trial.causal or trial.cross


def equals_one_pass(trial: Trial) -> Iterator[Comparison]:
    within = ""
    if trial.exact_for is not None:
        trial, within = trial.first(trial.exact_for), f" up to {trial.exact_for} tokens"
    if not trial.source.shape[1]:
        return
    for padded in (False, True):
        expected = trial(trial.x, trial.source, key_mask=trial.real if padded else None)
        expected = trial.meant(expected, padded)
        for name, sizes in trial.splits().items():
            what = f"{_a_batch(padded)} fed to a cache {_FED[name]}{within}, against one pass"
            yield Comparison(name + within, what, trial.decode(sizes, padded), expected)


def lossy(trial: Trial) -> bool:
    return cached(trial) and trial.exact_for is not None


def drops(trial: Trial) -> bool:
    return lossy(trial) and trial.storage is not None and trial.storage.drops_keys


def ignores_batching(trial: Trial) -> Iterator[Comparison]:
    splits = trial.splits()
    for padded in (False, True):
        steps = trial.decode(splits["steps"], padded)
        for name, sizes in {"chunks": splits["chunks"], "one call": [trial.time]}.items():
            what = f"{_a_batch(padded)} fed to a cache in {name}, against one token at a time"
            yield Comparison(name, what, trial.decode(sizes, padded), steps)
    for row in range(0 if trial.cross else 2):
        tokens = trial.real[row].nonzero()[:, 0]
        alone = trial.stack(trial.x[row, tokens][None], cache=trial.stack.new_cache())
        what = "a padded row fed to a cache, against its real tokens alone"
        yield Comparison("padding", what, steps[row, tokens][None], alone, tokens=tokens)


def rounds(trial: Trial) -> bool:
    return lossy(trial) and not drops(trial)


def keeps_nearly(trial: Trial) -> Iterator[Comparison]:
    assert trial.storage
    half_a_step = trial.storage.tolerance() / 4 + TOLERANCE  # As a share of the range, which is 2.
    given = torch.rand(2, len(trial.x), 1, trial.time, trial.x.shape[2]) * 2 - 1
    for name, sizes in trial.splits().items():
        cache = trial.storage.new_cache(None, 0)
        for k, v in given.split(sizes, dim=3):
            held = cache.extend(Memory(k, v))
        for of, found, expected in zip(("keys", "values"), (held.k, held.v), given, strict=True):
            what = f"the {of} read from a cache that was fed {_FED[name]}, against those written"
            yield Comparison(of, what, dense(found)[:, 0], expected[:, 0], half_a_step)

    sizes = trial.splits()["steps"]
    with use_backend("reference"):
        expected = trial.decode(sizes, True)
    what = "a padded batch fed to a cache one token at a time, against the reference's steps"
    yield Comparison("steps on the reference", what, trial.decode(sizes, True), expected)


def reorders(trial: Trial) -> Iterator[Comparison]:
    cache, new = trial.stack.new_cache(), torch.randn_like(trial.x[:, :3])
    trial.decode([trial.time], True, cache)
    cache.reorder(_ROWS)
    found = torch.cat([trial.stack(x, cache=cache) for x in new.split(1, dim=1)], dim=1)

    chosen = trial.rows(_ROWS)
    chosen.x = torch.cat([chosen.x, new], dim=1)
    if not trial.cross:
        chosen.real = torch.nn.functional.pad(chosen.real, (0, 3), value=True)
    if lossy(trial):
        label, expected = "those rows fed afresh", chosen.decode([trial.time, 1, 1, 1], True)
    else:
        label, expected = "one pass", chosen(chosen.x, chosen.source, key_mask=chosen.real)
    what = f"three steps after reorder({_ROWS}), against {label}"
    tokens = torch.arange(3) + trial.time
    yield Comparison(label, what, found, expected[:, -3:], tokens=tokens)


def bounded(trial: Trial) -> bool:
    layer = trial.stack.layers[0]
    if storage := layer.mechanism.mixer.storage:
        return trial.causal and storage.drops_keys
    return type(layer.new_cache()) in (RollingCache, StateCache)


def stops_growing(trial: Trial) -> Iterator[Comparison]:
    layer = trial.stack.layers[0]
    cache, sizes = layer.new_cache(), []
    for _ in range(2):
        layer(trial.x, cache=cache)
        sizes.append(torch.tensor(float(cache.nbytes)))
    what = f"the bytes held after {2 * trial.time} tokens, against those after {trial.time}"
    yield Comparison("bytes", what, sizes[1], sizes[0], 0, by_token=False)


def _a_batch(padded: bool) -> str:
    return "a padded batch" if padded else "a batch"
