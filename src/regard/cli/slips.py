"""Slips on a command line that the parser would let through, or refuse with no advice."""

from itertools import pairwise
from typing import Any

from regard.errors import RegardError

_PATHS = ("DATA", "DIR", "FILE", "FILE.toml", "RUN")
_LARGEST = 2**40  # More than any size or count, and far from the limit of PyTorch's integers.


def check_slips(ctx: Any, words: list[str]) -> None:
    """`ctx` holds what was parsed from the `words`, and those that were left over."""
    if ctx.args:
        raise RegardError(
            f"{ctx.info_name} has no use for {' '.join(ctx.args)!r:.60}. Put a spec or a text with "
            "spaces in quotes, and a file or a model after its flag. See --help."
        )
    # An empty path, as from an unset variable, would stand for the current folder.
    empty = {flag for flag, word in pairwise(words) if not word}
    empty |= {word.removesuffix("=") for word in words if word.endswith("=")}
    for parameter in ctx.command.params:
        value, is_flag = ctx.params.get(parameter.name), parameter.param_type_name == "option"
        name = parameter.opts[0] if is_flag else parameter.metavar
        if parameter.metavar in _PATHS and (name in empty if is_flag else value == ""):
            raise RegardError(f"{name} is empty. Give it a name or a path.")
        if isinstance(value, int) and value > _LARGEST and name != "--seed":
            raise RegardError(f"{name} is too large: {value:,}. Give {_LARGEST:,} at most.")
