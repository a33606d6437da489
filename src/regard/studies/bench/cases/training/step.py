"""A translator's whole training step, beside the same model written with other libraries."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import torch
from torch import nn

from regard.errors import RegardError
from regard.models.architecture import Architecture
from regard.models.names import resolve
from regard.models.translation.recurrent import RecurrentSettings
from regard.models.translation.transformer import TransformerSettings
from regard.models.translation.translator import Translator
from regard.report import formats
from regard.report.bench.measurements import Role
from regard.studies.bench.cases.training.bahdanau import PlainBahdanau, bahdanau_flops
from regard.studies.bench.cases.training.transformers import (
    TorchTransformer,
    XTransformer,
    transformer_flops,
)
from regard.studies.bench.cases.training.twins import Loop, Twin
from regard.studies.bench.race import REGARD, Race, Runner, missing
from regard.tasks.options import Options
from regard.tasks.translation.objective import Batch
from regard.tasks.translation.task import Translation
from regard.training.optimizers import optimizers
from regard.training.passes import backpropagate
from regard.training.recipe import OptimizerName
from regard.training.trainer import Trainer

# An input of ReLU within rounding of zero may fall on either side. That moves the gradient of one
# weight by some thousandths of its norm; a wrong formula moves it by tenths.
_LOSS_TOLERANCE, _GRADIENT_TOLERANCE = 1e-4, 2e-2


@dataclass(frozen=True)
class Pairs:
    """The corpus, as ten minutes of `regard train` would read it once past the short batches."""

    data: Sequence[str] = ()

    @cached_property
    def task(self) -> Translation:
        options = Options(list(self.data) or None, minutes=10, easy_steps=0, precision="float32")
        return Translation(options, [])


@dataclass(frozen=True)
class TrainingStep:
    """Collating a batch, forward, the loss, backward, clipping and fused AdamW."""

    group = "A whole training step"
    name: str
    model: str
    pairs: Pairs
    batches: int = 6

    def race(self) -> Race:
        task = self.pairs.task
        return _Field(task, resolve(self.model, task.terms.scale, task.name), self.batches).race()


class _Field:
    """All start from the same weights, and step through the same batches."""

    def __init__(self, task: Translation, settings: Architecture, count: int) -> None:
        assert isinstance(settings, RecurrentSettings | TransformerSettings)
        self.task, self.settings, self.vocabulary = task, settings, len(task.dataset.vocabulary)
        self.recipe = replace(task.terms.recipe(settings, seed=0), optimizer="adamw")
        model = settings.build(self.vocabulary)
        assert isinstance(model, Translator)
        self.model, self.objective = model, task.objective(model)
        for name, weight in model.named_parameters():
            if ".projections." in name and name.endswith(".bias"):  # x-transformers has none.
                nn.init.zeros_(weight)
        self.batches = [self.objective.batch(step, self.recipe.seed) for step in range(count)]
        self.tokens = fmean(int(batch.target_mask[:, 1:].sum()) for batch in self.batches)

    def race(self) -> Race:
        ours, skipped = self._ours(REGARD, "regard", "adamw"), {}
        loss = backpropagate(self.model.eval(), self.objective, self.batches[0], self.recipe)
        peers, expected = [], float(loss.objective.detach()) / loss.count
        for peer, (role, make) in self._twins().items():
            try:
                peers.append(self._theirs(peer, role, make(), expected))
            except ImportError as error:
                skipped[peer] = missing(error, peer)
        runners = [ours, *peers, self._ours("regard with Muon", "aside", "muon")]
        for runner in runners:  # The optimisers allocate their state.
            runner.run(0)
        size = sum(weight.numel() for weight in self.model.parameters())
        return Race(
            runners,
            flops=3 * fmean(map(self._flops, self.batches)),
            skipped=skipped,
            turns=len(self.batches),
            detail=f"{self.settings.dim} wide, {size / 1e6:.1f} million weights, batches of "
            f"{self.tokens:,.0f} target tokens of {formats.corpus(self.task.summary)}",
        )

    def _twins(self) -> dict[str, tuple[Role, Callable[[], Twin]]]:
        s, vocabulary = self.settings, self.vocabulary
        if isinstance(s, RecurrentSettings):
            return {"plain PyTorch loop": ("peer", partial(PlainBahdanau, s, vocabulary))}
        plain = partial(TorchTransformer, s, vocabulary)
        return {
            "nn.Transformer": ("peer", plain),
            "x-transformers": ("peer", partial(XTransformer, s, vocabulary)),
            "nn.Transformer as it comes": ("aside", partial(plain, as_it_comes=True)),
        }

    def _ours(self, name: str, role: Role, optimizer: OptimizerName) -> Runner:
        model, recipe = copy.deepcopy(self.model), replace(self.recipe, optimizer=optimizer)
        with TemporaryDirectory() as empty:
            trainer = Trainer(model, self.objective, recipe, Path(empty))

        def run(turn: int) -> float:
            trainer.tally.step = turn
            return trainer.step()

        return Runner(name, run, role, facts=self._speed)

    def _theirs(self, name: str, role: Role, twin: Twin, expected: float) -> Runner:
        twin.load_state_dict(twin.renamed(self.model.state_dict()))
        error = self._error(name, twin.eval(), expected)
        (optimizer,) = optimizers(twin, self.recipe)
        loop, objective = Loop(twin.train(), optimizer, self.recipe), self.objective

        def run(turn: int) -> float:
            batch = objective.batch(turn, self.recipe.seed)
            return loop.step(turn, batch, objective.label_smoothing)

        return Runner(name, run, role, error, facts=self._speed)

    def _error(self, name: str, twin: Twin, expected: float) -> float:
        """Without dropout: the larger relative difference, of the loss or a weight's gradient."""
        loss = twin.loss(self.batches[0], self.objective.label_smoothing)
        weights = dict(twin.named_parameters())
        theirs = torch.autograd.grad(loss, list(weights.values()))
        ours = twin.renamed(
            {key: w.grad for key, w in self.model.named_parameters() if w.grad is not None}
        )
        errors = [(ours[key] - g).norm() / g.norm() for key, g in zip(weights, theirs, strict=True)]
        of_loss, of_gradients = abs(loss.item() / expected - 1), float(torch.stack(errors).max())
        if not (of_loss < _LOSS_TOLERANCE and of_gradients < _GRADIENT_TOLERANCE):
            raise RegardError(
                f"regard and {name} differ by {of_loss:.1e} in the loss and {of_gradients:.1e} in "
                f"a gradient, on {self.settings}. Please report this."
            )
        return max(of_loss, of_gradients)

    def _flops(self, batch: Batch) -> float:
        """Forward, without padding."""
        s, source, target = self.settings, batch.source_mask.sum(1), batch.target_mask.sum(1) - 1
        logits = 2.0 * self.model.readout.numel() * int(target.sum())
        if isinstance(s, RecurrentSettings):
            return logits + bahdanau_flops(s, source, target)
        return logits + transformer_flops(s, source, target)

    def _speed(self, seconds: float) -> dict[str, float]:
        return {"tokens_per_second": self.tokens / seconds}
