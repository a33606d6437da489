"""Everything that a run needs to go on exactly where it stopped, in one file."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from torch import Tensor, nn
from torch.optim import Optimizer

from regard.core.host import device_of
from regard.errors import RegardError
from regard.results import Point
from regard.training import files, folder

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


def read_weights(run: Path) -> Saved:
    """A run's final weights, or else those of its last checkpoint."""
    for name, prefix in ((folder.WEIGHTS, ""), (folder.CHECKPOINT, "model/")):
        if (run / name).exists():
            tensors, notes = files.read_tensors(run / name)
            weights = {
                k.removeprefix(prefix): x for k, x in tensors.items() if k.startswith(prefix)
            }
            try:
                return Saved(run / name, weights, Tally(**notes))
            except TypeError as error:
                raise files.damaged(run / name, "it has no record of its training") from error
    raise RegardError(f"{run} has no weights yet. Repeat its training command to resume it.")


class Checkpoint:
    def __init__(self, model: nn.Module, optimizers: Sequence[Optimizer]) -> None:
        self.model = model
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
        files.write_tensors(path, tensors, asdict(self.tally))

    def restore(self, path: Path) -> None:
        tensors, tally = files.read_tensors(path)
        groups: dict[str, Weights] = {}
        device = device_of(self.model)
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor.to(device)
        try:
            self.tally = Tally(**tally)
            self.model.load_state_dict(groups.pop("model"))
            self.best, self.average = groups.pop("best", {}), groups.pop("average", {})
            for group, values in groups.items():
                for name, value in values.items():
                    weight = self.model.get_parameter(name)
                    self._owners[weight].state[weight][group.removeprefix("optimizer.")] = value
        except (TypeError, KeyError, AttributeError, RuntimeError) as error:
            raise files.damaged(path, error) from error
