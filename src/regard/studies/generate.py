"""Writing a prompt's continuation to standard output, as it comes."""

import re
import sys
from itertools import chain
from typing import Any

from regard.tasks.language.trained import load
from regard.tasks.opening import open_model
from regard.training.placement import Placement

# A model can emit any byte, and a terminal would obey these.
_COMMANDS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_continuation(
    run: str, prompt: str, attention: str | None, placement: Placement, int8: bool, **settings: Any
) -> None:
    """The prompt, unless it is a message of a chat; what the model adds; and a line end.

    `settings` are those of `stream`.
    """
    stored = open_model(run, attention).in_int8(int8).on(placement.device)
    model, terminal = load(stored), sys.stdout.isatty()
    pieces = model.stream(prompt, **settings)
    shown = "" if model.in_chat(settings.get("chat"), settings.get("system")) else prompt
    with placement.autocast():
        for piece in chain([shown], pieces, ["\n"]):
            safe = _COMMANDS.sub("\ufffd", piece) if terminal else piece
            sys.stdout.buffer.write(safe.encode())
            sys.stdout.flush()
