"""Writing a prompt's continuation to standard output, as it comes."""

import re
import sys
from itertools import chain
from typing import Any

from regard.tasks.language.trained import load
from regard.tasks.stored import open_model

# A model can emit any byte, and a terminal would obey these.
_COMMANDS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_continuation(run: str, prompt: str, **settings: Any) -> None:
    """The prompt, then what the model adds, then a line end. `settings` are those of `stream`."""
    pieces, terminal = load(open_model(run)).stream(prompt, **settings), sys.stdout.isatty()
    for piece in chain([prompt], pieces, ["\n"]):
        sys.stdout.buffer.write((_COMMANDS.sub("\ufffd", piece) if terminal else piece).encode())
        sys.stdout.flush()
