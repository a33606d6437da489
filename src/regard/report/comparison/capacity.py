"""How many pairs models can recall, and with how large a state: two charts, and what they show."""

from itertools import takewhile
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter
from rich.console import RenderableType

from regard.errors import counted
from regard.report import formats
from regard.report.comparison.axes import error_bars, keyed_sheet
from regard.report.comparison.entrants import Entrant, entrants, seed_note
from regard.report.palette import MUTED
from regard.report.sheet import Sheet, house_style, line_style
from regard.report.table import Table
from regard.results import Evaluation, Results

HELD = 0.99  # The accuracy from which a number of pairs counts as held.


def states(model: Entrant) -> list[float]:
    """Bytes after one example of each number of pairs, averaged over seeds."""
    return [fmean(c) for c in zip(*(run["state_bytes"] for run in model.runs), strict=True)]


def state(model: Entrant) -> str:
    least, most = formats.size(min(states(model))), formats.size(max(states(model)))
    return most if least == most else f"{least} to {most}"


def findings(results: Results) -> list[str]:
    models = entrants(results)
    loads = models[0].summary["by_pairs"]
    holders: dict[int, list[Entrant]] = {}
    for model in models:
        held = takewhile(lambda load: load["accuracy"] >= HELD, model.summary["by_pairs"])
        holders.setdefault(len(list(held)), []).append(model)
    sentences = []
    for count, group in sorted(holders.items(), reverse=True):
        names, one = formats.listing([model.name for model in group]), len(group) == 1
        reach = f"{names} {'reaches' if one else 'reach'} {HELD:.0%}"
        scores = "scores" if one else "score"
        if count == len(loads):
            most = counted(loads[-1]["pairs"], "pair")
            sentences.append(f"{reach} with every number of pairs tested, up to {most}.")
            continue
        figures = [_percent(model.summary["by_pairs"][count]["accuracy"]) for model in group]
        short = f"{formats.listing(figures)} with {counted(loads[count]['pairs'], 'pair')}"
        if count:
            most = counted(loads[count - 1]["pairs"], "pair")
            sentences.append(f"{reach} with up to {most}, and {scores} {short}.")
        else:
            sentences.append(
                f"{names} {scores} {short}, the fewest tested, where a guess among the example's "
                f"values scores {1 / loads[0]['pairs']:.1%}."
            )
    return sentences + _growth(models)


def _growth(models: list[Entrant]) -> list[str]:
    loads = models[0].summary["by_pairs"]
    first, last = loads[0]["length"], loads[-1]["length"]
    if first == last:
        return []
    kinds: dict[str, list[str]] = {"grows": [], "does not grow": []}
    for model in models:
        verb = "grows" if states(model)[-1] > states(model)[0] else "does not grow"
        kinds[verb].append(f"{model.name} ({state(model)})")
    clauses = [f"{verb} for {formats.listing(names)}" for verb, names in kinds.items() if names]
    return [f"From {first:,} tokens to {last:,}, the state {'; it '.join(clauses)}."]


def tables(results: Results) -> list[RenderableType]:
    models = entrants(results)
    rows = []
    for model in models:
        scores = (formats.score(load["accuracy"], "accuracy") for load in model.summary["by_pairs"])
        rows.append([model.name, *scores, state(model)])
    pairs = (f"{load['pairs']:,}" for load in models[0].summary["by_pairs"])
    return [Table(["Accuracy by pairs", *pairs, "State"], rows)]


def own_table(e: Evaluation) -> RenderableType:
    rows = [
        [
            *(f"{count:,}" for count in (load["pairs"], load["length"], load["queries"])),
            formats.score(load["accuracy"], "accuracy"),
            formats.interval(load["low"], load["high"], "accuracy"),
            formats.size(size),
        ]
        for load, size in zip(e["by_pairs"], e["state_bytes"], strict=True)
    ]
    return Table(["Pairs", "Length", "Queries", "Accuracy", "95% interval", "State"], rows)


@house_style("pairs")
def by_pairs(results: Results) -> str:
    """Accuracy against the number of pairs in an example."""
    models = entrants(results)
    pairs = [load["pairs"] for load in models[0].summary["by_pairs"]]
    sheet = keyed_sheet(
        results,
        "Accuracy by pairs to remember",
        f"{formats.budget(results['terms'])} of training for each model, {seed_note(models)}. "
        "Bars are 95% bootstrap intervals. The thin grey line guesses one of the example's values.",
    )
    axes = _accuracy_axes(sheet, "Key-value pairs in an example")
    axes.plot(pairs, [1 / n for n in pairs], "_-", color=MUTED, linewidth=0.7)
    # Models stand side by side at a number of pairs, so that equal scores do not hide each other.
    width = max(pairs[-1] / pairs[0], 2)
    stride = min(0.018, 0.12 / len(models))
    for model in models:
        loads = model.summary["by_pairs"]
        xs = [n * width ** (stride * (model.index - (len(models) - 1) / 2)) for n in pairs]
        error_bars(axes, model, xs, [load["accuracy"] for load in loads], loads)
    axes.set_xlim(pairs[0] / width**0.09, pairs[-1] * width**0.09)
    axes.set_xticks(pairs, [f"{n:,}" for n in pairs])
    return sheet.svg()


@house_style("state")
def by_state(results: Results) -> str:
    """Accuracy against the bytes that a model holds after an example."""
    models = entrants(results)
    most = counted(models[0].summary["by_pairs"][-1]["pairs"], "pair")
    sheet = keyed_sheet(
        results,
        "Accuracy by state size",
        f"The large marks are for {most} and the small ones for fewer; {seed_note(models)}. "
        "A fixed state draws an upright line, and a cache that grows moves to the right.",
    )
    axes = _accuracy_axes(sheet, "State after one example, on a logarithmic scale")
    for model in models:
        xs, ys = states(model), [load["accuracy"] for load in model.summary["by_pairs"]]
        axes.plot(xs, ys, clip_on=False, **line_style(model.index, linewidth=1, markersize=5.5))
        large = line_style(model.index, markersize=12, zorder=3)
        axes.plot(xs[-1:], ys[-1:], clip_on=False, **large)
    sizes = [size for model in models for size in states(model)]
    axes.set_xlim(min(sizes) / 2, max(sizes) * 2)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(sizes) < 1e4 * min(sizes) else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: formats.size(value)))
    return sheet.svg()


def _accuracy_axes(sheet: Sheet, label: str) -> Axes:
    (axes,) = sheet.panels(1, 1, 3.7, left=0.95, top=0.35, bottom=0.7)
    axes.set(xscale="log", xlabel=label, ylim=(0, 1), ylabel="Accuracy")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    return axes


def _percent(accuracy: float) -> str:
    """Of an accuracy that falls short, which must not be rounded up to the one that it missed."""
    return f"{min(accuracy, HELD - 0.001):.1%}"
