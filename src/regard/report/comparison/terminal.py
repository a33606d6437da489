"""Results as tables for a terminal. Everything is `Text`, so that no name is read as markup."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from regard.report import formats
from regard.report.comparison import capacity, findings, reach, slices
from regard.report.comparison.entrants import entrants, trained
from regard.report.comparison.wording import WORDINGS
from regard.report.table import Table
from regard.results import METRICS, Evaluation, Results


def tables(results: Results) -> RenderableType:
    """The scores of a comparison, or of a single training."""
    data = results["data"]
    kind = "Data" if "examples" in results["runs"][0] else "Corpus"
    heading = _line(f"{kind}: {formats.corpus(data)}", "bold")
    if not results.get("models"):
        return _stack(heading, *map(evaluation, results["runs"]), *_sweeps(results))

    first = results["runs"][0]
    parts: list[RenderableType] = [heading, Group(_scores(results), _overlap(first))]
    own = {"translation": _lengths, "language": _reach, "recall": _loads}
    if "examples" in first:
        parts += slices.models(results)
    elif results["task"] != "language" or "influence" in first:
        parts += [own[results["task"]](results), *_sweeps(results)]
    if results.get("differences"):
        parts.append(_differences(results))
    parts += [_line(caution, "yellow") for caution in findings.cautions(results)]
    return _stack(*parts, _method(first))


def evaluation(e: Evaluation) -> RenderableType:
    """The scores of one model on one test set."""
    spent = (
        {"Steps": f"{e['steps']:,}", "Time": formats.duration(e["seconds"])} if e["steps"] else {}
    )
    header = ["Model", "Parameters", *spent, *map(formats.metric, e["metrics"])]
    row = [e["model"], f"{e['parameters']:,}", *spent.values()]
    row += [formats.score(value, key) for key, value in e["metrics"].items()]
    if "by_length" not in e:
        loads = [_own_loads(e)] if "by_pairs" in e else slices.one(e)
        return _stack(Group(Table(header, [row]), _overlap(e)), *loads, _method(e))
    buckets = [
        [
            formats.span(b),
            f"{b['count']:,}",
            f"{b['bleu']:.1f}",
            formats.interval(b["low"], b["high"]),
        ]
        for b in e["by_length"]
    ]
    return _stack(
        Group(Table(header, [row]), _overlap(e)),
        Table(["Source words", "Sentences", "BLEU", "95% interval"], buckets),
        _method(e),
    )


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
    note = _line(f"Means over {seeds} seeds; ± is the standard deviation across them.", "dim")
    return Group(table, note) if spread else table


def _lengths(results: Results) -> RenderableType:
    models = results["models"]
    buckets = models[0]["by_length"]
    rows = [[m["model"], *(f"{b['bleu']:.1f}" for b in m["by_length"])] for m in models]
    rows.append(["(sentences)", *(f"{b['count']:,}" for b in buckets)])
    return Table(["BLEU by source words", *map(formats.span, buckets)], rows)


def _reach(results: Results) -> RenderableType:
    rows = [[m.name, f"{m.runs[0]['context']:,}", *reach.cells(m)] for m in entrants(results)]
    return Table(["Loss by position", "Context", "In its later half", "Past it"], rows)


def _loads(results: Results) -> RenderableType:
    models = entrants(results)
    rows = []
    for model in models:
        scores = (formats.score(load["accuracy"], "accuracy") for load in model.summary["by_pairs"])
        rows.append([model.name, *scores, capacity.state(model)])
    pairs = (f"{load['pairs']:,}" for load in models[0].summary["by_pairs"])
    return Table(["Accuracy by pairs", *pairs, "State"], rows)


def _own_loads(e: Evaluation) -> RenderableType:
    rows = [
        [
            *(f"{count:,}" for count in (load["pairs"], load["length"], load["queries"])),
            formats.score(load["accuracy"], "accuracy"),
            formats.interval(load["low"], load["high"], "accuracy"),
            formats.size(state),
        ]
        for load, state in zip(e["by_pairs"], e["state_bytes"], strict=True)
    ]
    return Table(["Pairs", "Length", "Queries", "Accuracy", "95% interval", "State"], rows)


def _sweeps(results: Results) -> list[RenderableType]:
    runs = results["runs"]
    if not runs[0].get("sweep"):
        return []
    rows = [[run["model"], str(run["seed"]), *capacity.trials(run)] for run in runs]
    header = ["Trials by rate", "Seed", *(f"{trial['lr']:g}" for trial in runs[0]["sweep"])]
    note = "Validation loss at the end of each trial. The one marked * went on."
    return [Group(Table(header, rows), _line(note, "dim"))]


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
    return _line(formats.overlap(e), "yellow" if e.get("overlap") else "dim")


def _method(e: Evaluation) -> RenderableType:
    if "by_pairs" in e:
        return _line("Accuracy and loss are at the queries, and means over the pair counts.", "dim")
    if "by_class" in e:
        return _line(f"Over {formats.count(e['examples'], 'example')}. Loss is in nats.", "dim")
    if "by_horizon" in e:
        windows = formats.count(e["examples"], "window")
        return _line(f"Over {windows}, with each channel scaled by its training part.", "dim")
    if "signatures" not in e:
        tokens = formats.count(e["tokens"], "token")
        return _line(f"Loss in nats, over {tokens} in windows of {e['context']:,}.", "dim")
    lines = [f"Beam {e['beam']}, scored by sacrebleu:"]
    lines += [f"{formats.metric(metric)} {text}" for metric, text in e["signatures"].items()]
    return Group(*(_line(line, "dim") for line in lines))


def _line(text: str, style: str = "") -> Text:
    return Text(formats.printable(text), style, overflow="fold")


def _stack(*parts: RenderableType) -> RenderableType:
    return Group(*[item for part in parts for item in (Text(), part)][1:])
