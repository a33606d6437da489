"""How regard tells its user that something is wrong, or worth knowing."""

import difflib
import warnings
from collections.abc import Iterable

# Names in common use that are spelt like nothing of ours.
_ALSO_CALLED = {
    "additive": "bahdanau",
    "flash-attention": "flash",
    "favor": "performer",
    "gdn": "gated-deltanet",
    "gpt2": "gpt(preset=gpt2)",
    "gpt3": "gpt(preset=gpt3)",
    "gqa": "grouped-query",
    "kda": "kimi-delta",
    "kimi-linear": "hybrid",
    "mha": "multi-head",
    "mla": "latent",
    "mqa": "multi-query",
    "nope": "none",
    "nsa": "native-sparse",
    "reformer": "lsh",
    "retnet": "retention",
    "rotary": "rope",
    "ssd": "mamba2",
    "swa": "sliding-window",
    "yarn": "rope-scaling(yarn)",
}


class RegardError(ValueError):
    """A mistake the user can mend. Its message names the cause and the fix."""


class RegardWarning(UserWarning):
    """The work went on, but not quite as the user may assume."""


def describe(error: RegardError | OSError) -> str:
    if isinstance(error, RegardError):
        return str(error)
    place = f" ({error.filename})" if error.filename else ""
    return f"{error.strerror or error}{place}."


def warn(message: str) -> None:
    """Raise a `RegardWarning`, which the command line prints as one line on standard error."""
    warnings.warn(message, RegardWarning, stacklevel=2)


def unknown(kind: str, name: str, known: Iterable[str]) -> RegardError:
    """The error for a name that is not among `known`, offering the nearest ones."""
    choices = sorted(known)
    if (proper := _ALSO_CALLED.get(name.lower(), "")).partition("(")[0] in choices:
        return RegardError(f"Unknown {kind} {name!r}. Did you mean {proper}?")
    if nearest := difflib.get_close_matches(name.lower(), choices, n=3):
        return RegardError(f"Unknown {kind} {name!r}. Did you mean {' or '.join(nearest)}?")
    return RegardError(f"Unknown {kind} {name!r}. Choose from: {', '.join(choices) or 'nothing'}.")
