"""How numbers and names are written, alike on the page, in charts and in the terminal."""

import re
from collections.abc import Sequence

from regard.results import Bucket, Data, Evaluation, Terms

# These would break an SVG file or a UTF-8 encoder, or command a terminal.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """One line, in which each control character is a space or a replacement mark."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def metric(key: str) -> str:
    return {"bleu": "BLEU", "chrf": "chrF"}.get(key, key)


def rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def size(value: float) -> str:
    """Bytes in decimal units, to three figures."""
    for unit in ("B", "kB", "MB"):
        if value < 999.5:
            return f"{value:.3g} {unit}"
        value /= 1000
    return f"{rate(value)} GB"


def duration(seconds: float) -> str:
    if seconds < 600:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def signed(value: float) -> str:
    """A difference. One too small for a decimal gets a second, so that it need not read as 0."""
    return f"{value:+.{2 if abs(value) < 0.05 else 1}f}".replace("-", "−") if value else "0.0"


def interval(low: float, high: float) -> str:
    return f"{low:.1f}–{high:.1f}"


def signed_interval(low: float, high: float) -> str:
    return f"{signed(low)} to {signed(high)}"


def p_value(p: float) -> str:
    # A p just under the threshold must not be rounded up to it, beside the word "significant".
    return "<0.001" if p < 0.001 else f"{min(p, 0.049) if p < 0.05 else p:.3f}"


def span(bucket: Bucket) -> str:
    first, last = bucket["from"], bucket["to"]
    return str(first) if first == last else f"{first}–{last}"


def corpus(data: Data) -> str:
    unsaid = data["generated"] and "generated" not in data["name"].lower()
    return f"{data['name']} (generated)" if unsaid else data["name"]


def budget(terms: Terms) -> str:
    if terms["steps"] is not None:
        return count(terms["steps"], "step")
    return f"{terms['minutes']:g} minute{'' if terms['minutes'] == 1 else 's'}"


def overlap(evaluation: Evaluation) -> str:
    return (
        "Test sentences whose source is also in the training data: "
        f"{evaluation['overlap']:,} of {evaluation['sentences']:,}."
    )
