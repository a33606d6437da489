"""Choosing a learning rate: a run is begun at each rate, and the best beginning goes on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from regard.results import Trial
from regard.training import files, folder
from regard.training.ranks import ALONE, Ranks
from regard.training.seal import Seal, seal_of
from regard.training.trainer import Display, Diverged, Trainer


@dataclass(frozen=True)
class Sweep:
    rates: tuple[float, ...]
    trial: float  # The share of the run that every rate gets, rounded up to a validation.

    def choose(
        self,
        trainer: Callable[[float, Path], Trainer],
        out: Path,
        show: Display,
        ranks: Ranks = ALONE,
    ) -> float:
        """The rate with the lowest validation loss, whose checkpoint is left in `out`.

        `trainer` makes a run at a rate in a folder. A trial follows the whole run's schedule, so
        going on from it is the same as having trained at its rate alone.
        """
        places = {rate: out / folder.TRIALS / repr(rate) for rate in self.rates}
        trials: list[Trial] = []
        if not ranks.first((out / folder.SWEEP).exists):
            for rate, place in places.items():
                ranks.first(partial(files.make_folder, place))
                trials.append(self._try(trainer(rate, place), show))

        def settle() -> float:
            if trials:
                files.copy(places[best_rate(trials)] / folder.CHECKPOINT, out / folder.CHECKPOINT)
                files.write_json(out / folder.SWEEP, {"trials": trials, "of": _owner(out)})
            files.remove(out / folder.TRIALS)
            return best_rate(read_trials(out))

        return ranks.first(settle)

    def _try(self, trainer: Trainer, display: Display) -> Trial:
        tally, recipe = trainer.tally, trainer.recipe
        try:
            with display(f"trying a rate of {recipe.lr:g}") as show:
                trainer.advance(max(math.ceil(self.trial * recipe.validations - 1e-9), 1), show)
            loss = tally.curve[-1]["valid_loss"]
        except Diverged:
            loss = None
        return Trial(lr=recipe.lr, steps=tally.step, seconds=tally.seconds, valid_loss=loss)


def best_rate(trials: list[Trial]) -> float:
    finite = [(loss, trial["lr"]) for trial in trials if (loss := trial["valid_loss"]) is not None]
    if not finite:
        raise Diverged(
            "Training diverged at every rate of the sweep. Train again with an --lr below "
            f"{min(trial['lr'] for trial in trials):.2g}, in a new folder."
        )
    return min(finite)[1]


def read_trials(run: Path) -> list[Trial]:
    stored = files.read_json(run / folder.SWEEP)
    try:
        trials: list[Trial] = stored["trials"]
        if stored["of"] == _owner(run) and best_rate(trials) > 0:
            return trials
    except (KeyError, TypeError, ValueError):
        pass
    raise files.damaged(run / folder.SWEEP, "it has no record of this run's trials")


def _owner(run: Path) -> Seal:
    return seal_of(run, [folder.SETTINGS])
