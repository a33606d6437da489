"""Everything that a run needs to go on exactly where it stopped, in one file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from regard.core.host import device_of
from regard.errors import RegardError
from regard.results import Point
from regard.training import files, folder, tensor_files
from regard.training.ranks import Ranks
from regard.training.seal import Seal
from regard.training.shards import gathered, sharded_as

Weights = dict[str, Tensor]


@dataclass
class Tally:
    step: int = 0
    seconds: float = 0.0  # Of training, with validation and saving.
    tokens: int = 0
    loss_sum: float = 0.0  # This and the count restart at each validation.
    loss_count: int = 0
    marks: int = 0  # The validation points that have been passed.
    best_loss: float | None = None
    stale: int = 0  # Validations since the best.
    averaged: int = 0
    curve: list[Point] = field(default_factory=list)
    backends: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Saved:
    file: Path
    weights: Weights
    tally: Tally


def weights_file(run: Path) -> Path | None:
    """That of a run's final weights, or else its last checkpoint."""
    found = (run / name for name in (folder.WEIGHTS, folder.CHECKPOINT))
    return next(filter(Path.exists, found), None)


def read_weights(run: Path) -> Saved:
    if (path := weights_file(run)) is None:
        raise RegardError(
            f"{run} has no weights yet: no {folder.WEIGHTS} and no {folder.CHECKPOINT}. Repeat its "
            "training command to resume it."
        )
    with _advising(path):
        tensors, notes = tensor_files.read(path)
        tally = _record(path, notes)[0]
    prefix = "model/" if path.name == folder.CHECKPOINT else ""
    weights = {key.removeprefix(prefix): x for key, x in tensors.items() if key.startswith(prefix)}
    return Saved(path, weights, tally)


def read_record(path: Path) -> tuple[Tally, Seal]:
    """What a file of weights says of their training, and of the files that belong with them."""
    with _advising(path):
        return _record(path, tensor_files.read_notes(path))


@contextmanager
def _advising(path: Path) -> Iterator[None]:
    """A damaged file of weights is never removed for the user, who may yet save some of it."""
    try:
        yield
    except files.Damaged as error:
        resumes = path.name == folder.WEIGHTS and path.with_name(folder.CHECKPOINT).exists()
        then = "goes on from the checkpoint" if resumes else "trains the model again"
        raise error.mended_by(f"delete it and repeat the training command, which {then}") from error


def _record(path: Path, notes: Any) -> tuple[Tally, Seal]:
    if not isinstance(notes, dict) or "step" not in notes or type(notes.get("seal")) is not dict:
        raise files.damaged(path, "it has no record of its training")
    known = {each.name: notes[each.name] for each in fields(Tally) if each.name in notes}
    seal = {name: notes["seal"][name] for name in folder.COMPANIONS if name in notes["seal"]}
    return Tally(**known), seal


class Checkpoint:
    """The file holds whole tensors, so any number of ranks can go on from it. Rank 0 keeps it."""

    def __init__(
        self, model: nn.Module, optimizers: Sequence[Optimizer], ranks: Ranks, seal: Seal
    ) -> None:
        self.model, self._ranks, self._seal = model, ranks, seal
        self._owners = {w: o for o in optimizers for g in o.param_groups for w in g["params"]}
        self.tally = Tally()
        self.best: Weights = {}
        self.average: Weights = {}

    def keep_as_best(self) -> None:
        self.best = self.snapshot()

    def add_to_average(self) -> None:
        self.tally.averaged += 1
        for name, weight in self.snapshot().items():
            if weight.is_floating_point():
                self.average.setdefault(name, weight).lerp_(weight, 1 / self.tally.averaged)
            else:  # A count, as batch norm keeps.
                self.average[name] = weight

    def snapshot(self) -> Weights:
        return {name: weight.clone() for name, weight in self.model.state_dict().items()}

    def save(self, path: Path) -> None:
        groups = {"model": self.model.state_dict(), "best": self.best, "average": self.average}
        for name, weight in self.model.named_parameters():
            for kind, value in self._owners[weight].state.get(weight, {}).items():
                groups.setdefault(f"optimizer.{kind}", {})[name] = value
        tensors = {f"{g}/{name}": x for g, group in groups.items() for name, x in group.items()}
        self._write(path, tensors)

    def save_weights(self, path: Path) -> None:
        self._write(path, self.model.state_dict())

    def _write(self, path: Path, tensors: Weights) -> None:
        whole: Weights = {}
        for name, tensor in tensors.items():
            tensor = gathered(tensor)
            if not self._ranks.rank:
                whole[name] = tensor.cpu()
        notes = asdict(self.tally) | {"seal": self._seal}
        self._ranks.first(lambda: tensor_files.write(path, whole, notes))

    def _read(self, path: Path) -> tuple[Iterator[tuple[str, Tensor]], Tally]:
        """Rank 0 sends the tensors one by one, so the others need neither the file nor room."""
        tensors: Weights = {}

        def outline() -> tuple[dict[str, Any], Tally]:
            with _advising(path):
                found, notes = tensor_files.read(path)
                tally = _record(path, notes)[0]
            tensors.update(found)
            return {key: (x.shape, x.dtype) for key, x in found.items()}, tally

        def sent(key: str, shape: torch.Size, dtype: torch.dtype) -> Tensor:
            own = tensors.pop(key) if key in tensors else torch.empty(shape, dtype=dtype)
            return self._ranks.broadcast(own)

        kinds, tally = self._ranks.first(outline)
        return ((key, sent(key, *kind)) for key, kind in kinds.items()), tally

    def restore(self, path: Path) -> None:
        tensors, self.tally = self._read(path)
        groups: dict[str, Weights] = {}
        device, weights = device_of(self.model), self.model.state_dict()
        for key, tensor in tensors:
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = sharded_as(tensor.to(device), weights.get(name))
        try:
            self.model.load_state_dict(groups.pop("model"))
            self.best, self.average = groups.pop("best", {}), groups.pop("average", {})
            for group, values in groups.items():
                for name, value in values.items():
                    weight = self.model.get_parameter(name)
                    self._owners[weight].state[weight][group.removeprefix("optimizer.")] = value
        except (TypeError, KeyError, AttributeError, RuntimeError) as error:
            raise files.damaged(path, error) from error
