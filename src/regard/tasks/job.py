"""One model and one seed, trained into a scored run folder. Finished work is not repeated."""

import copy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

import torch
from torch import nn

from regard.catalog import plugins
from regard.core.host import CPU
from regard.errors import RegardError, warn
from regard.machine import describe_machine, memory_of
from regard.models.architecture import Architecture
from regard.models.names import count_parameters
from regard.results import FORMAT, Cost, Results, Run
from regard.tasks.stored import Stored, StoredRun
from regard.tasks.task import Scores, Task
from regard.training import files, folder
from regard.training.checkpoint import read_weights
from regard.training.memory import PeakMemory
from regard.training.optimizers import optimizers
from regard.training.parallel import spread_out
from regard.training.passes import PLAIN, Passes, Spread, repeated_blocks
from regard.training.placement import Placement
from regard.training.ranks import ALONE
from regard.training.recipe import Recipe
from regard.training.sweep import best_rate, read_trials
from regard.training.trainer import Display, Trainer, backpropagate

_BYTES_PER_WEIGHT = 4
_BYTES_PER_PARAMETER = 12  # At least: a weight, its gradient and its momentum.
_BYTES_TO_FINE_TUNE = 48  # The original, AdamW's two moments, and a checkpoint as it is written.
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


@dataclass(frozen=True)
class Job:
    name: str  # The model, as the user wrote it.
    architecture: Architecture
    seed: int
    task: Task
    origin: Stored | None = None  # Whose weights it starts from, if not from new ones.
    device: torch.device = CPU  # No part of the settings, so a run can go on elsewhere.
    spread: Spread = PLAIN  # Nor is this.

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
        size = count_parameters(self.architecture, self.task.summary["vocabulary"])
        needed, memory = (
            size * (_BYTES_TO_FINE_TUNE if self.origin else _BYTES_PER_PARAMETER),
            memory_of(self.device),
        )
        # Sharded or not, the model is built whole, and scored whole.
        needed = max(needed // self.spread.shards, size * _BYTES_PER_WEIGHT)
        if memory is not None and needed > memory:
            could_shard = self.device != CPU and size * _BYTES_PER_WEIGHT < memory
            raise RegardError(
                f"{self.name} has {size:,} parameters, which take over {needed / 1e9:,.0f} GB to "
                f"train, and this {'machine' if self.device == CPU else 'GPU'} has "
                f"{memory / 1e9:,.0f} GB. "
                + ("Choose a smaller model." if self.origin else "Lower its dim or layers.")
                + " Or share it among more GPUs, with torchrun and --shard." * could_shard
            )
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
        with ranks.first_holds(folder.claim(out, self.settings)):
            if not ranks.first((out / folder.WEIGHTS).exists):
                self._train(out, display)
            return ranks.first(lambda: self._stored(out) or self._score(out, notices))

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

    def _trainer(self, lr: float, out: Path) -> Trainer:
        network = self.spread.ranks.each(self._build)
        objective = self.spread.ranks.each(lambda: self.task.objective(network))
        passes = spread_out(network, self.spread, self.device)
        return Trainer(network, objective, replace(self._recipe, lr=lr), out, passes)

    def _train(self, out: Path, display: Display) -> None:
        ranks = self.spread.ranks
        ranks.first(lambda: (out / folder.RESULTS).unlink(missing_ok=True))
        ranks.first(lambda: self.task.furnish(out, self.origin))
        name, lr = f"{self.name}, seed {self.seed}", self._recipe.lr
        try:
            if sweep := self.task.sweep:
                lr = sweep.choose(
                    self._trainer, out, lambda trial: display(f"{name}, {trial}"), ranks
                )
                name = f"{name}, going on at a rate of {lr:g}"
            trainer = self._trainer(lr, out)
            with display(name) as show:
                trainer.run(show)
        except KeyboardInterrupt:
            warn(f"Stopped. Repeat the command to go on from the last checkpoint in {out}.")
            raise

    def _stored(self, out: Path) -> tuple[Results, Scores] | None:
        if not (out / folder.RESULTS).exists():
            return None
        results = cast(Results, files.read_json(out / folder.RESULTS))
        scores = self.task.stored_scores(out, results["runs"][0]) if results.get("runs") else None
        return (results, scores) if scores else None

    def _score(self, out: Path, notices: list[str]) -> tuple[Results, Scores]:
        (out / folder.RESULTS).unlink(missing_ok=True)
        tally = read_weights(out).tally

        def training_cost(network: nn.Module) -> Cost:
            if not tally.step:
                return Cost()
            cost = Cost(train_tokens_per_second=tally.tokens / tally.seconds)
            if self.spread.shards == 1:  # Or else one rank may have no room for a step.
                cost["peak_memory_bytes"] = self._peak_memory(network, tally.step - 1)
            return cost

        stored = StoredRun(out).on(self.device)
        with self.placement.autocast():
            evaluation, cost, scores = self.task.score(stored, out, training_cost)
        trials = read_trials(out) if self.task.sweep else []
        lr = best_rate(trials) if trials else self._recipe.lr
        run = Run(**evaluation, folder=".", curve=tally.curve, cost=cost, lr=lr, sweep=trials)
        results = self.results([run], notices)
        files.write_json(out / folder.RESULTS, results)
        return results, scores

    def _peak_memory(self, network: nn.Module, last_step: int) -> int:
        """Bytes of live tensors in a step on a batch of median size, with the optimiser's state.

        A batch that came in pieces may not fit whole. It is then the last step's, in such pieces.
        """
        network, objective = copy.deepcopy(network).train(), self.task.objective(network)
        network.to(self.device).zero_grad()  # Which also lays out a copied RNN as cuDNN needs it.
        gpus = [] if self.device == CPU else [self.device]
        recipe = self._recipe.suited_to(network)
        passes = Passes(network, replace(self.spread, ranks=ALONE))
        with torch.random.fork_rng(devices=gpus), PeakMemory() as memory:
            if not self.spread.divides:
                backpropagate(network, objective, objective.median_batch(), recipe)
            else:
                rows = objective.rows(last_step, self.seed)
                own = replace(rows, count=-(-rows.count // self.spread.ranks.size))
                passes.backpropagate(objective.loss, own, last_step, recipe)
        for optimizer in (stepped := optimizers(network, self._recipe)):
            optimizer.step()  # Which allocates its state.
        kept = (x for o in stepped for state in o.state.values() for x in state.values())
        return memory.peak + sum(x.nbytes for x in (*network.parameters(), *kept))
