"""The trials with which a run chose its learning rate."""

from rich.console import Group, RenderableType

from regard.report import formats
from regard.report.layout import line
from regard.report.table import Table
from regard.results import Results, Run

_PERFECT = 0.999


def trials(run: Run) -> list[str]:
    """The validation loss at each rate of the sweep, with a star for the rate that was chosen."""
    return [
        ("diverged" if t["valid_loss"] is None else formats.score(t["valid_loss"], "loss"))
        + "*" * (t["lr"] == run["lr"])
        for t in run["sweep"]
    ]


def at_an_end(results: Results) -> list[str]:
    """The models with room to improve whose sweep chose its lowest or its highest rate."""
    swept = (r for r in results["runs"] if r["sweep"] and r["metrics"]["accuracy"] < _PERFECT)
    ends = (r["model"] for r in swept if r["lr"] in (r["sweep"][0]["lr"], r["sweep"][-1]["lr"]))
    return list(dict.fromkeys(ends))


def tables(results: Results) -> list[RenderableType]:
    runs = results["runs"]
    if not runs[0].get("sweep"):
        return []
    rows = [[run["model"], str(run["seed"]), *trials(run)] for run in runs]
    header = ["Trials by rate", "Seed", *(f"{trial['lr']:g}" for trial in runs[0]["sweep"])]
    note = "Validation loss at the end of each trial. The one marked * went on."
    return [Group(Table(header, rows), line(note, "dim"))]
