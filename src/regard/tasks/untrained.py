"""A model that has weights, scored as it is. Its folder holds the scores and no weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, final

from regard.errors import RegardError
from regard.results import Cost, Results, Run
from regard.tasks import scored
from regard.tasks.job import Job
from regard.tasks.stored import Stored
from regard.tasks.task import Scores
from regard.training import folder
from regard.training.trainer import Display


@final
@dataclass(frozen=True)
class UntrainedJob(Job):
    origin: Stored

    @property
    def settings(self) -> dict[str, Any]:
        settings = super().settings | {"kind": "scores"}
        return {name: value for name, value in settings.items() if name != "recipe"}

    def review(self) -> list[str]:
        return self.task.review(self.name, self.origin.network())

    def complete(self, out: Path, display: Display) -> tuple[Results, Scores]:
        with folder.claim(out, self.settings):
            return self._finish(out, self.review())

    def check_finished(self, out: Path) -> None:
        if not (out / folder.RESULTS).exists():
            raise RegardError("It has no scores as it is now. Name it with -m to score it.")
        folder.check_free(out, self.settings)
        scored.refuse_newer(out)

    def _score(self, out: Path) -> tuple[Run, Scores]:
        origin = self.origin.on(self.device)
        evaluation, cost, scores = self.task.score(origin, out, lambda network: Cost())
        run = Run(**evaluation, folder=".", curve=[], cost=cost, lr=0.0, sweep=[])
        run["model"], run["seed"], run["steps"], run["seconds"] = self.name, self.seed, 0, 0.0
        return run, scores
