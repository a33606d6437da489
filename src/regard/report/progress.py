"""Training's progress, on standard error."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from regard.report import formats
from regard.report.comparison.wording import WORDINGS
from regard.training.trainer import Display, Status

_RECENT_STEPS = 50


@contextmanager
def show_progress(name: str, unit: str = "tokens") -> Iterator[Callable[[Status], None]]:
    """A bar in a terminal; elsewhere, one line at each validation. `unit` is what a loss counts."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    live = console.is_terminal or console.is_jupyter
    columns = TextColumn("{task.description}", markup=False), BarColumn(bar_width=None)
    loss, valid = None, ""
    # Speed changes as the sentences grow, so it is taken over the last steps only.
    recent = deque([Status(0, 0.0, 0.0, 0, 0.0, None)], maxlen=_RECENT_STEPS)

    def show(status: Status) -> None:
        nonlocal loss, valid
        loss = status.loss if loss is None else 0.9 * loss + 0.1 * status.loss
        if status.point and status.point["valid_loss"] is not None:
            valid = f", valid {status.point['valid_loss']:.2f}"
        then = recent[0]
        recent.append(status)
        seconds = max(status.seconds - then.seconds, 1e-9)
        left = seconds * (1 - status.progress) / max(status.progress - then.progress, 1e-9)
        speed = (status.tokens - then.tokens) / seconds
        figures = (
            f"step {status.step:,}: loss {loss:.2f}{valid}, "
            f"{formats.rate(speed)} {unit}/s, {formats.duration(left)} left"
        )
        bar.update(task, completed=status.progress, description=figures)
        if status.point and not live:
            console.print(f"  {figures}", soft_wrap=True)

    console.print(f"Training {formats.printable(name)}", soft_wrap=True)
    with Progress(*columns, console=console, disable=not live, refresh_per_second=4) as bar:
        task = bar.add_task("starting", total=1.0)
        yield show


@contextmanager
def hide_progress(name: str) -> Iterator[Callable[[Status], None]]:
    yield lambda status: None


def display_for(task: str, shown: bool) -> Display:
    unit = "values" if task == "forecast" else WORDINGS[task].fed
    return partial(show_progress, unit=unit) if shown else hide_progress
