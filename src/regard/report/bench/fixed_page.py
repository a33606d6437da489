"""The fixed suites of `regard bench` as one HTML file that needs no network."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from regard.report import charted
from regard.report.bench import fixed
from regard.report.bench.measurements import Benchmark, Timed
from regard.report.palette import INK, look
from regard.report.sheet import Sheet, house_style, line_style, wrap

_PEER, _OURS = 0, 1  # Their looks. A case that is lost has the peer's colour.
_ROW = 0.32  # Inches.
_GAINS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)


def render(results: Benchmark) -> str:
    groups = fixed.groups(results["cases"])
    svgs = {
        f"chart-{number}.svg": chart(results, group, raced)
        for number, (group, cases) in enumerate(groups.items(), 1)
        if (raced := [case for case in cases if case["gain"]])
    }
    return charted.fill("bench/fixed.html", svgs, results=results, groups=groups, fixed=fixed)


def chart(results: Benchmark, group: str, cases: Sequence[Timed]) -> str:
    """For each case, the gain over its fastest peer, and both their shares of the peak."""
    with house_style(group):
        sheet = Sheet(group, " ".join([*fixed.summaries(results, group), fixed.machine(results)]))
        sheet.key(["The fastest peer", "regard"])
        gains, shares = sheet.panels(1, 2, _ROW * (len(cases) + 0.5), left=3.1, top=0.2, bottom=0.7)
        _gains(gains, cases)
        _shares(shares, cases)
        for axes in (gains, shares):
            axes.set(ylim=(len(cases) - 0.25, -0.75), yticks=[])
            axes.grid(axis="x")
        names = ["\n".join(wrap(case["name"], 40)) for case in cases]
        gains.set_yticks(range(len(cases)), names, color=INK, size=9.5, linespacing=0.95)
        return sheet.svg()


def _gains(axes: Axes, cases: Sequence[Timed]) -> None:
    gains = [case["gain"] or 1.0 for case in cases]
    for row, gain in enumerate(gains):
        axes.barh(row, gain - 1, 0.6, 1, color=look(_OURS if gain >= 1 else _PEER).colour)
        text, end = fixed.ratio(gain), (max(gain, 1), row)
        axes.annotate(text, end, (4, 0), textcoords="offset points", va="center", size=9)
    low, high = min(*gains, 1) / 1.05, max(*gains, 1.5)
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.set(xscale="log", xlim=(low, high * (high / low) ** 0.27), xlabel="Gain over the peer")
    if high > 4 * low:
        axes.set_xticks([tick for tick in _GAINS if low <= tick <= high])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))


def _shares(axes: Axes, cases: Sequence[Timed]) -> None:
    most = 1.0
    for row, case in enumerate(cases):
        for index, entrant in ((_PEER, case["entrants"][1]), (_OURS, case["entrants"][0])):
            if (share := entrant["share"]) is not None:
                axes.plot(share, row, clip_on=False, **line_style(index, linestyle=""))
                most = max(most, share)
    bounds = {"fma": "the FMA peak", "memory": "bandwidth"}
    named = " or ".join(
        text for key, text in bounds.items() if any(c["bound"] == key for c in cases)
    )
    axes.set(xlim=(0, most), xlabel=f"Share of {named or 'the peak'}")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
