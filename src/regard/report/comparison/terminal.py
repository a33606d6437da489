"""Results as tables for a terminal."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from regard.errors import counted
from regard.metrics import METRICS
from regard.report import formats
from regard.report.comparison import capacity, classes, findings, horizon, length, reach, sweep
from regard.report.comparison.entrants import entrants, trained
from regard.report.comparison.wording import WORDINGS
from regard.report.layout import line, paragraphs
from regard.report.table import Table
from regard.results import Evaluation, Results

# The key under which a run has its slices, and the module that shows those.
_SLICED = {"by_length": length, "by_pairs": capacity, "by_class": classes, "by_horizon": horizon}


def tables(results: Results) -> RenderableType:
    """The scores of a comparison, or of a single training."""
    data = results["data"]
    kind = "Data" if "examples" in results["runs"][0] else "Corpus"
    heading = line(f"{kind}: {formats.corpus(data)}", "bold")
    if not results.get("models"):
        return paragraphs([heading, *map(evaluation, results["runs"]), *sweep.tables(results)])

    first = results["runs"][0]
    parts: list[RenderableType] = [heading, Group(_scores(results), _overlap(first))]
    parts += [
        table for key, kind in _SLICED.items() if key in first for table in kind.tables(results)
    ]
    parts += reach.tables(results) if "influence" in first else []
    parts += sweep.tables(results)
    if results.get("differences"):
        parts.append(_differences(results))
    cautions = findings.absences(results) + findings.cautions(results)
    parts += [line(caution, "yellow") for caution in cautions]
    return paragraphs([*parts, _method(first)])


def evaluation(e: Evaluation) -> RenderableType:
    """The scores of one model on one test set."""
    spent = (
        {"Steps": f"{e['steps']:,}", "Time": formats.duration(e["seconds"])} if e["steps"] else {}
    )
    header = ["Model", "Parameters", *spent, *map(formats.metric, e["metrics"])]
    row = [e["model"], f"{e['parameters']:,}", *spent.values()]
    row += [formats.score(value, key) for key, value in e["metrics"].items()]
    slices = [kind.own_table(e) for key, kind in _SLICED.items() if key in e]
    return paragraphs([Group(Table(header, [row]), _overlap(e)), *slices, _method(e)])


def _scores(results: Results) -> RenderableType:
    models = entrants(results)
    spread = any(model.summary["seed_sd"] is not None for model in models)
    metric, other = METRICS[results["task"]], WORDINGS[results["task"]].metrics[0]
    key, rows, cached = metric.key, [], WORDINGS[results["task"]].cache
    for model in models:
        s: Mapping[str, Any] = model.summary
        value = formats.score(s[key], key)
        value += "" if s["seed_sd"] is None else f" ±{formats.score(s['seed_sd'], key)}"
        sizes = [f"{model.parameters:,}", f"{model.steps:,}", formats.duration(model.seconds)]
        if not trained(results):
            sizes = [formats.size(model.cache) if cached else sizes[0], formats.rate(model.speed)]
        scores = [value, formats.interval(s["low"], s["high"], key), formats.score(s[other], other)]
        rows.append([model.name, *sizes, *scores])
    headings = [formats.metric(key), "95% interval", formats.metric(other)]
    speed = f"{WORDINGS[results['task']].output.title()}/s"
    used = ["Cache" if cached else "Parameters", speed]
    spent = ["Parameters", "Steps", "Time"] if trained(results) else used
    table = Table(["Model", *spent, *headings], rows)
    seeds = max(len(model.runs) for model in models)
    note = line(f"Means over {seeds} seeds; ± is the standard deviation across them.", "dim")
    return Group(table, note) if spread else table


def _differences(results: Results) -> RenderableType:
    metric = METRICS[results["task"]]
    several = any(d["seed_sd"] is not None for d in results["differences"])
    rows: list[list[str]] = []
    for d in findings.ranked_differences(results):
        if (subheading := [f"{d['ahead']} minus"]) not in rows:
            rows.append(subheading)
        row = [f"  {d['behind']}", formats.signed(metric.of(d), metric.key)]
        row += [formats.signed_interval(d["low"], d["high"], metric.key), formats.p_value(d["p"])]
        row.append("yes" if d["significant"] else "no")
        rows.append(row + [f"{d['seeds_ahead']} of {findings.seed_count(d, results)}"] * several)
    header = ["Paired bootstrap", formats.metric(metric.key), "95% interval", "p", "Significant"]
    return Table(header + ["Seeds won"] * several, rows)


def _overlap(e: Evaluation) -> Text:
    return line(formats.overlap(e), "yellow" if e.get("overlap") else "dim")


def _method(e: Evaluation) -> RenderableType:
    if "by_pairs" in e:
        return line("Accuracy and loss are at the queries, and means over the pair counts.", "dim")
    if "by_class" in e:
        return line(f"Over {counted(e['examples'], 'example')}. Loss is in nats.", "dim")
    if "by_horizon" in e:
        windows = counted(e["examples"], "window")
        return line(f"Over {windows}, with each channel scaled by its training part.", "dim")
    if "signatures" not in e:
        tokens = counted(e["tokens"], "token")
        return line(f"Loss in nats, over {tokens} in windows of {e['context']:,}.", "dim")
    lines = [f"Beam {e['beam']}, scored by sacrebleu:"]
    lines += [f"{formats.metric(metric)} {text}" for metric, text in e["signatures"].items()]
    return Group(*(line(text, "dim") for text in lines))
