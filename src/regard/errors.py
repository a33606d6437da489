"""How regard tells its user that something is wrong, or worth knowing."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_NO_MEMORY = (
    *("out of memory", "can't allocate memory", "not enough memory"),
    *("bad_alloc", "size calculation overflowed"),
)
_noted: ContextVar[list[str]] = ContextVar("noted")


class RegardError(ValueError):
    """A mistake the user can mend. Its message names the cause and the fix."""


class RegardWarning(UserWarning):
    """The work went on, but not quite as the user may assume."""


def describe(error: RegardError | OSError) -> str:
    if isinstance(error, RegardError):
        return str(error)
    place = f" ({error.filename})" if error.filename else ""
    return f"{error.strerror or error}{place}."


def is_exhaustion(error: BaseException) -> bool:
    """Whether memory ran out. PyTorch says so only in the words of a RuntimeError."""
    by_words = isinstance(error, RuntimeError) and any(w in str(error) for w in _NO_MEMORY)
    return by_words or isinstance(error, MemoryError)


def warn(message: str) -> None:
    """Raise a `RegardWarning`, which the command line prints as one line on standard error."""
    _noted.get([]).append(message)
    warnings.warn(message, RegardWarning, stacklevel=2)


@contextmanager
def noting() -> Iterator[list[str]]:
    """Lists the notices that are given meanwhile. Unlike `catch_warnings`, it holds none back."""
    token = _noted.set([])
    try:
        yield _noted.get()
    finally:
        _noted.reset(token)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def unknown(kind: str, name: str, known: Iterable[str], otherwise: str = "") -> RegardError:
    """The error for a name that is not among `known`. It offers the nearest, or else advice."""
    choices = sorted(known)
    if nearest := difflib.get_close_matches(name.lower(), choices, n=3):
        return RegardError(f"Unknown {kind} {name!r}. Did you mean {' or '.join(nearest)}?")
    listed = ", ".join(choices) or "nothing"
    return RegardError(f"Unknown {kind} {name!r}. Choose from: {listed}. {otherwise}".rstrip())
