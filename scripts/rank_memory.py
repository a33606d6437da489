"""Prints the estimate of `regard show --ranks` beside the measured peak of each layout's run.

    torchrun --nproc-per-node 2 scripts/rank_memory.py

The profiler measures it, since FSDP resizes storage where no operator shows it.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from torch.profiler import profile

from regard.core.host import CPU
from regard.data.stream import Windows
from regard.models.names import resolve
from regard.report.describe.facts import TrainingPlan
from regard.studies.describe.memory import rank_memory
from regard.tasks.language.objective import LanguageObjective
from regard.training.parallel import spread_out
from regard.training.passes import Spread
from regard.training.ranks import Ranks, joined
from regard.training.recipe import Recipe
from regard.training.rows import Rows
from regard.training.trainer import Trainer

VOCABULARY, LENGTH, ROWS = 500, 64, 16
MODEL = resolve(f"gpt(layers=6, dim=128, context={LENGTH})", task="language")
LAYOUTS = [
    {},
    {"recompute": True},
    {"accumulate": 2},
    {"shard": True},
    {"shard": True, "recompute": True},
    {"shard": True, "precision": "bfloat16", "optimizer": "adamw"},
    {"shard": True, "recompute": True, "precision": "bfloat16", "optimizer": "adamw"},
]


class Noise(LanguageObjective):
    def __init__(self) -> None:
        self.tokens = torch.randint(VOCABULARY, (ROWS, LENGTH))

    def batch(self, step: int, seed: int) -> Windows:
        return Windows(self.tokens, self.tokens, None)

    def rows(self, step: int, seed: int) -> Rows:
        return Rows(ROWS, lambda rows: Windows(self.tokens[rows], self.tokens[rows], None))


def measured(plan: TrainingPlan, ranks: Ranks) -> int:
    """Over two steps, of which the second has the optimiser's state and the copies beside it."""
    recipe = Recipe(2, None, 0, 1e-3, 0, 0.0, 1.0, 1, 1, None, plan.precision, plan.optimizer)
    spread = Spread(ranks, plan.shard, plan.accumulate, plan.recompute)
    with tempfile.TemporaryDirectory() as out, profile(profile_memory=True) as profiler:
        model = MODEL.build(VOCABULARY)
        trainer = Trainer(model, Noise(), recipe, Path(out), spread_out(model, spread, CPU))
        for _ in range(2):
            trainer.step()
            trainer.checkpoint.keep_as_best()
            trainer.checkpoint.add_to_average()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return int(torch.tensor(changes).cumsum(0).max())


if __name__ == "__main__":
    with joined(None) as ranks:
        for layout in LAYOUTS:
            plan = replace(TrainingPlan(ranks.size, batch_size=ROWS), **layout)
            estimate = rank_memory(MODEL, VOCABULARY, LENGTH, plan).peak
            peak = measured(plan, ranks)
            if not ranks.rank:
                print(f"{estimate / 1e6:5.1f} MB estimated, {peak / 1e6:5.1f} measured: {layout}")
