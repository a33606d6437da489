"""How numbers and names are written, alike on the page, in charts and in the terminal."""

import re
from collections.abc import Sequence

from regard.errors import counted
from regard.results import Ahead, Bucket, Data, Evaluation, Machine, Terms

# These would break an SVG file or a UTF-8 encoder, or command a terminal.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_STRAY_BYTES = range(0xDC80, 0xDD00)  # As Python's "surrogateescape" keeps them.
_SPACES = str.maketrans({" ": "␣", "\t": "⇥", "\n": "↵"})
_JOINTS = re.compile(r"(?<=[:+,])(?![ \d])|(?=\([a-z])")
_METRICS = {  # The heading, and the decimals.
    "bleu": ("BLEU", 1),
    "chrf": ("chrF", 1),
    "accuracy": ("Accuracy", 3),
    "loss": ("Loss", 3),
    "mse": ("MSE", 3),
    "mae": ("MAE", 3),
    "perplexity": ("Perplexity", 2),
    "bits_per_character": ("Bits/char", 3),
    "bits_per_byte": ("Bits/byte", 3),
}


def printable(text: str) -> str:
    """One line, in which each control character is a space or a replacement mark."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def escaped(text: str) -> str:
    """Control codes, invisible characters and bytes that are not text become escapes."""
    return "".join(c if c.isprintable() else _escape(c) for c in text)


def _escape(character: str) -> str:
    if ord(character) in _STRAY_BYTES:
        return f"\\x{ord(character) & 0xFF:02x}"
    return character.encode("unicode_escape").decode()


def visible(label: str) -> str:
    """Escaped, and with a mark for each space."""
    return escaped(label.translate(_SPACES))


def clipped(text: str, most: int) -> str:
    """Printable, and of at most so many characters."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def breakable(name: str) -> list[str]:
    """The pieces between which a model's name may go on in the next line."""
    return _JOINTS.split(name)


def listing(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def metric(key: str) -> str:
    return _METRICS[key][0]


def score(value: float, key: str = "bleu") -> str:
    """A value of the metric `key`."""
    return f"{value:.{_METRICS[key][1]}f}" if abs(value) < 1e6 else f"{value:.2e}"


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


def signed(value: float, key: str = "bleu") -> str:
    """A difference. One too small for its decimals gets one more, so that it need not read as 0."""
    decimals = _METRICS[key][1]
    decimals += abs(value) < 0.5 / 10**decimals
    return f"{value:+.{decimals}f}".replace("-", "−") if value else score(0, key)


def interval(low: float, high: float, key: str = "bleu") -> str:
    return f"{score(low, key)}–{score(high, key)}"


def signed_interval(low: float, high: float, key: str = "bleu") -> str:
    return f"{signed(low, key)} to {signed(high, key)}"


def p_value(p: float) -> str:
    # A p just under the threshold must not be rounded up to it, beside the word "significant".
    return "<0.001" if p < 0.001 else f"{min(p, 0.049) if p < 0.05 else p:.3f}"


def span(bucket: Bucket | Ahead) -> str:
    first, last = bucket["from"], bucket["to"]
    return str(first) if first == last else f"{first}–{last}"


def corpus(data: Data) -> str:
    unsaid = data["generated"] and "generated" not in data["name"].lower()
    return f"{data['name']} (generated)" if unsaid else data["name"]


def budget(terms: Terms) -> str:
    if terms["steps"] is not None:
        return counted(terms["steps"], "step")
    return f"{terms['minutes']:g} minute{'' if terms['minutes'] == 1 else 's'}"


def machine(m: Machine) -> str:
    return f"{m['processor']}, {counted(m['threads'], 'thread')}"


def overlap(evaluation: Evaluation) -> str:
    if "by_pairs" in evaluation:
        return "Training, validation and test examples are drawn from separate random streams."
    if "overlap" not in evaluation:
        what = "these examples" if "examples" in evaluation else "this text"
        return f"Whether a published model met {what} in its training is not known."
    if "examples" in evaluation:
        return (
            "Test examples that are also in the training data: "
            f"{evaluation['overlap']:,} of {evaluation['examples']:,}."
        )
    if "lines" in evaluation:
        return (
            "Long test lines that are also in the training text: "
            f"{evaluation['overlap']:,} of {evaluation['lines']:,}."
        )
    return (
        "Test sentences whose source is also in the training data: "
        f"{evaluation['overlap']:,} of {evaluation['sentences']:,}."
    )
