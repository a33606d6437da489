"""What the shell offers at a tab. Importing the catalogue would take seconds, so its names are
read from names.json, which `make catalogue` writes."""

import json
import os
import re
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

Completer = Callable[[str], list[str]]


def one_of(*words: str) -> Completer:
    def complete(incomplete: str) -> list[str]:
        return [word for word in words if word.startswith(incomplete)]

    return complete


def _names(kind: str) -> list[str]:
    return json.loads((files(__package__) / "names.json").read_text("utf-8"))[kind]


def task(incomplete: str) -> list[str]:
    return one_of(*_names("tasks"))(incomplete)


def suite(incomplete: str) -> list[str]:
    return one_of(*_names("suites"))(incomplete)


def data(incomplete: str) -> list[str]:
    """The shell offers files only if nothing is offered here, so a file that fits comes first."""
    sets = one_of(*_names("sets"))(incomplete)
    return [] if sets and any(Path().glob(f"{incomplete}*")) else sets


def spec(incomplete: str) -> list[str]:
    """Completes the last name of a spec."""
    before = re.sub(r"[\w-]*$", "", incomplete)
    return one_of(*(before + name for name in _names("mechanisms")))(incomplete)


def model(incomplete: str) -> list[str]:
    """With no match, the shell goes on to offer files, such as run folders."""
    return spec(incomplete) if ":" in incomplete else one_of(*_names("architectures"))(incomplete)


def spec_or_model(incomplete: str) -> list[str]:
    return sorted({*spec(incomplete), *model(incomplete)})


def mend_bash_words() -> None:
    """Bash cuts gru:bahd into three words, and replaces only what follows the colon."""
    if os.environ.get("_REGARD_COMPLETE") != "complete_bash":
        return
    words = os.environ.get("COMP_WORDS", "").split("\n")
    if len(words) > 1 and os.environ.get("COMP_CWORD", "").isdecimal():
        *_, earlier, previous, current = ["", "", *words[: int(os.environ["COMP_CWORD"]) + 1]]
        address = (earlier if previous == ":" else previous) in ("hf", "http", "https")
        if ":" in (previous, current) and not address:  # `check` completes the spec that follows.
            os.environ.update(COMP_WORDS=f"regard\ncheck\n{current.strip(':')}", COMP_CWORD="2")
