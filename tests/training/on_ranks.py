"""What each process of test_ranks.py runs.

`cut RANK SIGNAL STEP ARGUMENTS...` is the command line, with a signal for a rank at a step.
`all FOLDER` does everything else, so that it costs one launch, and saves what each rank found.
"""

import os
import signal
import sys
import time
from dataclasses import replace
from importlib import import_module
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch
import torch.distributed as dist
from torch import nn

import regard
from regard.cli import main
from regard.core.host import CPU
from regard.training import trainer as loop
from regard.training.loss import Loss
from regard.training.muon import Muon
from regard.training.parallel import spread_out
from regard.training.passes import Spread
from regard.training.ranks import joined
from regard.training.rows import Rows
from regard.training.shards import gathered, local
from tests.tasks.small import small
from tests.training.pieces import CASES, first_step, job_of
from tests.training.test_trainer import RECIPE
from tests.workbench import FEW_QUERIES, QUICK_RECALL, RECALL_MODELS, command

STEADY = "gpt(layers=1, dim=16, heads=2, context=16, dropout=0)"
NOISY = "gpt(layers=1, dim=16, heads=2, context=16, dropout=0.2)"
LAYOUTS = {"plain": [], "sharded": ["--shard"]}
COMPARED = {"models": ["gru(dim=8)", "gpt(layers=1, dim=8, heads=2)", "conv(dim=8)"], "seeds": 2}
SWEPT = QUICK_RECALL | {"rates": [0.001, 0.02], "trial": 0.5, "precision": "float32"}


def training(folder, out, model=NOISY, steps=6):
    """The arguments of a run that saves at every step."""
    given = "--data", folder / "text.txt", "--out", folder / out, "--precision", "float32"
    return ["train", "language", "-m", model, "--steps", steps, "--batch-size", 5, *given]


def comparison(folder, out):
    settings = {"steps": 2, "batch_size": 4, "validations": 2, "context": 8, "progress": False}
    return regard.compare(
        "language", data=folder / "text.txt", out=folder / out, **COMPARED, **settings
    )


def swept(out, **settings):
    return regard.train("recall", RECALL_MODELS[0], out=out, progress=False, **SWEPT, **settings)


def odd_shapes(spread):
    """Weights after Muon's steps. One map serves only the last row, and one serves none."""
    torch.manual_seed(0)
    maps = [nn.Linear(4, rows) for rows in (1, 5, 5, 5, 2, 3)]
    model = nn.ModuleList([*maps, nn.Conv1d(4, 3, 2)])
    passes, x = spread_out(model, spread, CPU), torch.randn(3, 2, 4)
    optimizer = Muon([layer.weight for layer in model], 0.1, 0.5)

    def loss_of(model, rows):
        outputs = [layer(x[rows]) for layer in model[:4]] + [model[6](x[rows].mT)]
        outputs += [model[4](x[2])] if 2 in rows else []
        total = sum(y.sin().sum() for y in outputs)
        return Loss(total, total.detach(), len(rows))

    for step in range(2):
        model.zero_grad()
        passes.in_pieces(loss_of, Rows(3, lambda rows: [0, 1, 2][rows]), step, RECIPE)
        optimizer.step()
    return [gathered(layer.weight.detach()) for layer in model]


def _steps(ranks, own):
    found = {}
    for layout in LAYOUTS:
        spread = Spread(ranks, shard=layout == "sharded")
        found[layout, "odd shapes"] = odd_shapes(spread)
        for name, case in CASES.items():
            found[layout, name] = first_step(job_of(case, own), spread, own)
        for name in ("lent keys", "extra loss", "adversarial"):
            frugal = replace(spread, accumulate=2, recompute=True)
            found[layout, name, "frugal"] = first_step(job_of(CASES[name], own), frugal, own)
        trainer = replace(job_of(CASES["lent keys"], own), spread=spread)._trainer(0.01, own)
        trainer.step()
        states = [x for o in trainer.optimizers for s in o.state.values() for x in s.values()]
        held = [*trainer.weights, *(weight.grad for weight in trainer.weights), *states]
        found[layout, "bytes"] = sum(local(x).nbytes for x in held)
    return found


def _stops(ranks, own):
    """By a clock that runs at another pace on each rank, and by patience."""
    job, found = replace(job_of(CASES["one row"], own), spread=Spread(ranks)), {}
    for name, changes in {
        "minutes": {"steps": None, "minutes": 1.0},
        "patience": {"steps": 50, "validations": 50, "patience": 2, "lr": 0.5, "warmup": 0},
    }.items():
        (out := own / name).mkdir()
        trainer = job._trainer(0.01, out)
        trainer.recipe = replace(trainer.recipe, **changes)
        clock = SimpleNamespace(perf_counter=count(0, 10 + 15 * ranks.rank).__next__)
        with patch.object(loop, "time", clock):
            found[name] = trainer.run().step, trainer.model.state_dict(), any(out.iterdir())
    return found


def _commands(folder, own):
    found = {}
    for layout, flags in LAYOUTS.items():
        found[layout, "steady"] = command(*training(folder, f"steady {layout}", STEADY), *flags)
        found[layout, "whole"] = command(*training(folder, f"whole {layout}"), *flags)
        found[layout, "resumed"] = command(*training(folder, f"cut {layout}"), *flags)
    found["from one"] = command(*training(folder, "from one", STEADY), "--shard")
    found["swept"] = dict(swept(folder / "swept", shard=True))
    with patch.object(loop.Trainer, "run", autospec=True, side_effect=loop.Trainer.run) as run:
        found["compared"], found["trained"] = dict(comparison(folder, "compared")), run.call_count
    rank, graph = dist.get_rank(), small("graph", own).settings["data"]
    mistakes = {
        "everywhere": training(folder, "no", "gpt:ropes"),
        "on rank 1": training(own if rank else folder, "no"),
        "other steps": training(folder, "no", steps=6 + rank),
        "other work": training(folder, "whole plain", steps=9),
        "diverged": [*training(folder, "diverged"), "--lr", 1e30],
        "graph": ["train", "graph", "--data", graph],
        "unshared": ["compare", *training(folder, own / "unshared")[1:]],
        "one model": ["compare", *training(folder, "lost")[1:], "--seeds", 2, "--lr", 1e30],
    }
    return found | {name: command(*arguments) for name, arguments in mistakes.items()}


def _stopped(folder):
    """Rank 1 alone gets a signal, in a step that would not be saved."""
    take_step, out = loop.Trainer.step, folder / "stopped"
    arguments = *training(folder, out.name, steps=200), "--tensorboard"

    def step_and_signal(trainer):
        if (dist.get_rank(), trainer.tally.step) == (1, 2):
            signal.raise_signal(signal.SIGTERM)
        logs.append(trainer._board is not None)
        return take_step(trainer)

    logs = []
    with patch.object(loop.Trainer, "step", step_and_signal):
        return {"stopped": command(*arguments), "logs": logs}


def everything(folder):
    patch(*FEW_QUERIES).start()
    with joined(None) as ranks:
        (own := folder / f"rank {ranks.rank}").mkdir()
        found = _steps(ranks, own) | _stops(ranks, own) | _commands(folder, own)
        found |= _stopped(folder)
    with joined(2) as ranks:
        found["busy"] = ranks.first(lambda: time.sleep(3) or "done")
    torch.save(found, own / "found.pt")


def cut(rank, name, step, *arguments):
    take_step = loop.Trainer.step

    def step_or_signal(trainer):
        if (os.environ["RANK"], str(trainer.tally.step)) == (rank, step):
            os.kill(os.getpid(), signal.Signals[name])
        return take_step(trainer)

    loop.Trainer.step = step_or_signal
    if name == "SIGSTOP":  # The short timeout is not to run while the other is still starting.
        import_module("torch._dynamo")
        dist.init_process_group("gloo")
    main(list(arguments))


if __name__ == "__main__":
    everything(Path(sys.argv[2])) if sys.argv[1] == "all" else cut(*sys.argv[2:])
