"""BLEU against the length of the source: in words, in tables and as a chart."""

from rich.console import RenderableType

from regard.errors import counted
from regard.report import formats
from regard.report.comparison.axes import error_bars, keyed_sheet
from regard.report.comparison.entrants import entrants, seed_note, trained
from regard.report.palette import INK, MUTED
from regard.report.sheet import house_style
from regard.report.table import Table
from regard.results import Evaluation, Results


def findings(results: Results) -> list[str]:
    models = results["models"]
    buckets = models[0]["by_length"]
    if len(buckets) < 2:
        return []
    ends = [(m["model"], m["by_length"][0], m["by_length"][-1]) for m in models]
    ends.sort(key=lambda end: end[2]["bleu"] - end[1]["bleu"])
    # Resampling a handful of sentences gives intervals too narrow to trust.
    if min(buckets[0]["count"], buckets[-1]["count"]) < 10:
        return ["The shortest or longest bucket has too few sentences to show an effect of length."]
    falls, rises, level = [], [], []
    for name, short, long in ends:
        change = f"{name} ({short['bleu']:.1f} to {long['bleu']:.1f})"
        if long["high"] < short["low"]:
            falls.append(change)
        elif long["low"] > short["high"]:
            rises.append(change)
        else:
            level.append(name)
    clauses = [
        f"{verb} for {formats.listing(names)}"
        for verb, names in [("falls", falls), ("rises", rises), ("shows no clear change", level)]
        if names
    ]
    return [
        f"From the shortest sentences ({formats.span(buckets[0])} words) to the longest "
        f"({formats.span(buckets[-1])}), BLEU {'; it '.join(clauses)}."
    ]


def tables(results: Results) -> list[RenderableType]:
    models = results["models"]
    buckets = models[0]["by_length"]
    rows = [[m["model"], *(f"{b['bleu']:.1f}" for b in m["by_length"])] for m in models]
    rows.append(["(sentences)", *(f"{b['count']:,}" for b in buckets)])
    return [Table(["BLEU by source words", *map(formats.span, buckets)], rows)]


def own_table(e: Evaluation) -> RenderableType:
    rows = [
        [
            formats.span(b),
            f"{b['count']:,}",
            f"{b['bleu']:.1f}",
            formats.interval(b["low"], b["high"]),
        ]
        for b in e["by_length"]
    ]
    return Table(["Source words", "Sentences", "BLEU", "95% interval"], rows)


@house_style("length")
def chart(results: Results) -> str:
    """BLEU against the length of the source sentence."""
    models = entrants(results)
    buckets = models[0].summary["by_length"]
    terms = f"{formats.budget(results['terms'])} of training for each model, {seed_note(models)}"
    sheet = keyed_sheet(
        results,
        "BLEU by sentence length",
        f"{terms if trained(results) else 'No training'}. Bars are 95% bootstrap intervals.",
    )
    (axes,) = sheet.panels(1, 1, 3.7, left=0.85, top=0.3, bottom=0.95)

    # Models stand side by side within a bucket, so that equal scores do not hide each other.
    stride = min(0.018 * len(buckets), 0.7 / len(models))
    for model in models:
        scores = model.summary["by_length"]
        xs = [x + stride * (model.index - (len(models) - 1) / 2) for x in range(len(scores))]
        error_bars(axes, model, xs, [bucket["bleu"] for bucket in scores], scores)

    highest = max((b["high"] for m in models for b in m.summary["by_length"]), default=0)
    axes.set(xlim=(-0.5, max(len(buckets), 1) - 0.5), ylim=(0, min(102, max(1.08 * highest, 1))))
    axes.set(xlabel="Words in the source sentence", ylabel="BLEU")
    axes.xaxis.labelpad = 24
    axes.set_xticks(range(len(buckets)), map(formats.span, buckets), color=INK, size=10.5)
    for x, bucket in enumerate(buckets):
        label, under = counted(bucket["count"], "sentence"), axes.get_xaxis_transform()
        axes.text(x, -0.108, label, transform=under, ha="center", size=8.5, color=MUTED)
    axes.grid(axis="y")
    return sheet.svg()
