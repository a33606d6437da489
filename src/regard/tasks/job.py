"""One model and one seed, trained into a scored run folder. Finished work is not repeated."""

import copy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from regard.catalog import plugins
from regard.core.host import CPU
from regard.errors import RegardError, warn
from regard.machine.description import describe_machine
from regard.models.architecture import Architecture
from regard.results import FORMAT, Cost, Results, Run
from regard.tasks import scored
from regard.tasks.peak import peak_of_step
from regard.tasks.room import check_room, naming_exhaustion
from regard.tasks.stored import Stored, StoredRun
from regard.tasks.task import Scores, Task
from regard.training import files, folder, log
from regard.training.board import Board
from regard.training.checkpoint import read_record, weights_file
from regard.training.parallel import spread_out
from regard.training.passes import PLAIN, Spread, repeated_blocks
from regard.training.placement import Placement
from regard.training.recipe import Recipe
from regard.training.seal import breach, seal_of
from regard.training.sweep import best_rate, read_trials
from regard.training.trainer import Display, Trainer

_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


@dataclass(frozen=True)
class Job:
    name: str  # The model, as the user wrote it.
    architecture: Architecture
    seed: int
    task: Task
    origin: Stored | None = None  # Whose weights it starts from, if not from new ones.
    device: torch.device = CPU  # No part of the settings, so a run can go on elsewhere.
    spread: Spread = PLAIN  # Nor are these.
    tensorboard: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        stamps, sweep = plugins.stamps(str(self.architecture)), self.task.sweep
        return {
            "kind": "run",
            "task": self.task.name,
            "model": self.name,
            "data": self.task.fingerprint,
            "terms": asdict(self.task.terms),
            "resolved": str(self.architecture.sized()),
            "recipe": asdict(self._recipe) | ({"lr": None} if sweep else {}),
            **({"plugins": stamps} if stamps else {}),
            **self._origin_settings,
        }

    @property
    def _origin_settings(self) -> dict[str, Any]:
        if self.origin is None:
            return {}
        published = self.origin.has_published_vocabulary
        return {"from_weights": self.origin.digest, "published_vocabulary": published}

    def review(self) -> list[str]:
        """Raises if the model cannot take this corpus, and returns what is worth a notice."""
        vocabulary, shards = self.task.summary["vocabulary"], self.spread.shards
        check_room(self.name, self.architecture, vocabulary, self.device, shards, bool(self.origin))
        network = self.origin.network() if self.origin else self._build().eval()
        return self.task.review(self.name, network) + self._review_spread(network)

    def _review_spread(self, network: nn.Module) -> list[str]:
        spread, notices = self.spread, []
        if spread.divides and (reason := self.task.indivisible):
            fix = "Train it in one process" if spread.ranks.size > 1 else "Leave out --accumulate"
            raise RegardError(
                f"A batch of the {self.task.name} task cannot be divided, since {reason}. {fix}."
            )
        scalars = [name for name, weight in network.named_parameters() if not weight.ndim]
        if spread.shards > 1 and scalars:
            raise RegardError(
                f"--shard cannot divide {scalars[0]}, which has no axis. Give it the shape [1], or "
                "leave out --shard."
            )
        if spread.shard and spread.ranks.size == 1:
            notices.append("--shard does nothing in a single process. Start several with torchrun.")
        if spread.recompute and not repeated_blocks(network):
            notices.append(
                f"--recompute does nothing for {self.name}: it has no Transformer blocks."
            )
        if spread.divides and any(isinstance(m, _BATCH_NORMS) for m in network.modules()):
            notices.append(
                f"{self.name} has batch norm, which sees only its own piece of a batch. So its "
                "results depend on the number of ranks and on --accumulate."
            )
        return notices

    def results(self, runs: list[Run], notices: list[str], matched: bool = False) -> Results:
        terms = self.task.terms
        return Results(
            format=FORMAT,
            task=self.task.name,
            data=self.task.summary,
            terms={
                "steps": terms.steps,
                "minutes": terms.minutes,
                "batch_size": terms.batch_size,
                "matched_parameters": matched,
                "stored": self.origin is not None,
            },
            machine=describe_machine(self.device),
            notices=notices,
            runs=runs,
        )

    def complete(self, out: Path, display: Display) -> tuple[Results, Scores]:
        """All the ranks train. Rank 0 alone holds the folder, and scores."""
        ranks = self.spread.ranks
        notices = ranks.each(self.review)
        with ranks.first_holds(folder.claim(out, self.settings)), naming_exhaustion(self.name):
            ranks.first(lambda: self._furnish(out))
            if not ranks.first((out / folder.WEIGHTS).exists):
                self._train(out, display)
            return ranks.first(lambda: self._finish(out, notices))

    def check_finished(self, out: Path) -> None:
        """Raises unless `complete` would have nothing to train, and would meet no damage."""
        if not (out / folder.WEIGHTS).exists():
            raise RegardError(
                f"It has no finished run with seed {self.seed}. Name it with -m to train one."
            )
        folder.check_free(out, self.settings)
        scored.refuse_newer(out)
        StoredRun(out).network()
        if self.task.sweep:
            read_trials(out)

    @property
    def _recipe(self) -> Recipe:
        return self.task.terms.recipe(self.architecture, self.seed)

    @property
    def placement(self) -> Placement:
        return Placement(self.device, self._recipe.precision)

    def _build(self) -> nn.Module:
        if self.origin:
            return copy.deepcopy(self.origin.network())
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            return self.architecture.build(self.task.summary["vocabulary"])

    def _furnish(self, out: Path) -> None:
        """Writes what the weights need beside them, unless it is there as they know it."""
        scored.refuse_newer(out)
        if (weights := weights_file(out)) is None:
            self.task.furnish(out, self.origin)
            return
        tally, seal = read_record(weights)
        if breach(out, {folder.SETTINGS: seal.get(folder.SETTINGS, "")}, weights.name):
            raise files.damaged(weights, f"it or {folder.SETTINGS} is from another run")
        if damage := breach(out, seal, weights.name):
            self.task.furnish(out, self.origin)
            if lasting := breach(out, seal, weights.name):
                raise lasting
            warn(f"{damage.fact} It has been written again.")
        if weights.name == folder.WEIGHTS:  # Or else training is about to write it.
            log.mend(out, tally.curve)

    def _board(self, out: Path, lr: float) -> Board | None:
        if not self.tensorboard or self.spread.ranks.rank:
            return None
        return Board(out / folder.BOARD / (f"lr-{lr!r}" if self.task.sweep else ""))

    def _trainer(self, lr: float, out: Path, trial: Path | None = None) -> Trainer:
        """A `trial` of a sweep has a folder of its own for its checkpoint."""
        ranks, recipe = self.spread.ranks, replace(self._recipe, lr=lr)
        network = ranks.each(self._build)
        objective = ranks.each(lambda: self.task.objective(network))
        passes = spread_out(network, self.spread, self.device)
        seal = ranks.first(lambda: seal_of(out, folder.COMPANIONS))
        return Trainer(network, objective, recipe, trial or out, passes, seal, self._board(out, lr))

    def _train(self, out: Path, display: Display) -> None:
        ranks, name, lr = self.spread.ranks, f"{self.name}, seed {self.seed}", self._recipe.lr
        ranks.first(lambda: scored.forget_results(out))
        if sweep := self.task.sweep:
            lr = sweep.choose(
                lambda rate, place: self._trainer(rate, out, place),
                out,
                lambda trial: display(f"{name}, {trial}"),
                ranks,
            )
            name = f"{name}, going on at a rate of {lr:g}"
        trainer = self._trainer(lr, out)
        with display(name) as show:
            trainer.run(show)

    def _finish(self, out: Path, notices: list[str]) -> tuple[Results, Scores]:
        """Scores the model, unless that has been done."""
        results = scored.read_results(out)
        scores = results and self.task.stored_scores(out, results["runs"][0])
        if not results or not scores:
            scored.forget_results(out)
            with self.placement.autocast():
                run, scores = self._score(out)
            scored.write_results(out, results := self.results([run], notices))
        if board := self._board(out, results["runs"][0]["lr"]):
            board.catch_up(results["runs"][0]["curve"])
        return results, scores

    def _score(self, out: Path) -> tuple[Run, Scores]:
        stored = StoredRun(out).on(self.device)
        tally, _ = read_record(out / folder.WEIGHTS)
        trials = read_trials(out) if self.task.sweep else []

        def training_cost(network: nn.Module) -> Cost:
            if not tally.step:
                return Cost()
            cost = Cost(train_tokens_per_second=tally.tokens / tally.seconds)
            if self.spread.shards == 1:  # Or else one rank may have no room for a step.
                work = self.task.objective(network), self._recipe, self.spread, tally.step - 1
                cost["peak_memory_bytes"] = peak_of_step(network, *work)
            return cost

        evaluation, cost, scores = self.task.score(stored, out, training_cost)
        lr = best_rate(trials) if trials else self._recipe.lr
        run = Run(**evaluation, folder=".", curve=tally.curve, cost=cost, lr=lr, sweep=trials)
        return run, scores
