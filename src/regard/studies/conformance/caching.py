"""What a cache must do. A lossy one is held to what it declares in place of one pass."""

from collections.abc import Iterator

import torch

from regard.cache.rolling import RollingCache
from regard.studies.conformance.outcome import TOLERANCE, Comparison
from regard.studies.conformance.trial import Trial
from regard.studies.miniature import extent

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
        for name, sizes in trial.splits().items():
            what = f"{_a_batch(padded)} fed to a cache {_FED[name]}{within}, against one pass"
            yield Comparison(name + within, what, trial.decode(sizes, padded), expected)


def lossy(trial: Trial) -> bool:
    return cached(trial) and trial.exact_for is not None


def ignores_the_split(trial: Trial) -> Iterator[Comparison]:
    splits = trial.splits()
    for padded in (False, True):
        expected = trial.decode(splits["steps"], padded)
        for name, sizes in {"chunks": splits["chunks"], "one call": [trial.time]}.items():
            what = f"{_a_batch(padded)} fed to a cache in {name}, against one token at a time"
            yield Comparison(name, what, trial.decode(sizes, padded), expected, _tolerance(trial))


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
    yield Comparison(label, what, found, expected[:, -3:], _tolerance(trial), tokens)


def bounded(trial: Trial) -> bool:
    layer = trial.stack.layers[0]
    drops = trial.storage.drops_keys if trial.storage else type(layer.new_cache()) is RollingCache
    reached = all(extent(part) < trial.time for part in layer.mechanism.spec.parts)
    return trial.causal and drops and reached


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


def _tolerance(trial: Trial) -> float:
    return max(TOLERANCE, getattr(trial.storage, "tolerance", float)())
