"""A user's own parts: registering them, loading their file, and asking for it again later."""

import dataclasses
import hashlib
import os
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from regard.catalog.entries import CATALOGUE, Entry
from regard.catalog.probe import check_complete, check_kind, probe
from regard.core.parts import Part
from regard.errors import RegardError, warn

P = TypeVar("P", bound=Part)
Stamp = dict[str, str]  # A mechanism's name, and the name and SHA-256 of the file that defines it.

_NAME = re.compile(r"[a-z][a-z0-9-]*")
_MODULES = "regard_plugin_"
_registered: dict[str, Stamp] = {}


def register(name: str) -> Callable[[type[P]], type[P]]:
    """A class decorator that gives a part a name in specs.

    The class extends `Score`, `Pattern`, `Bias`, `Normalizer`, `Features`, `Decay` or `Update`.
    Its annotated fields are its arguments, and each needs a default. It may set `paper`, and
    `uses`: "all", "self", "decoder" (causal only), "encoder", "cross" or "noncausal".
    Registering a name of your own again replaces it, as when a notebook's cell is run twice.
    """
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise RegardError(
            "register takes a name of small letters, digits and hyphens, as in "
            f"@regard.register('my-score'), not {name!r}."
        )
    if name in CATALOGUE and name not in _registered:
        raise RegardError(f"{name} is one of regard's own mechanisms. Choose another name.")

    def decorate(part: type[P]) -> type[P]:
        check_kind(name, part)
        if "__dataclass_fields__" not in vars(part):
            part = dataclasses.dataclass(frozen=True)(part)
        part.name = name
        check_complete(name, part)
        stamp = _stamp(name, part)
        if (earlier := _registered.get(name, stamp)["file"]) != stamp["file"]:
            warn(f"{name} from {stamp['file']} replaces the one from {earlier}.")
        CATALOGUE[name], _registered[name] = Entry(part), stamp
        return part

    return decorate


def load(path: str | os.PathLike[str]) -> None:
    """Runs a Python file, and tries each part that it registers. If it fails, none is kept."""
    file = Path(path)
    try:
        source = file.read_bytes()
    except OSError as error:
        raise RegardError(f"Cannot read the plugin {file}: {error.strerror}.") from error
    module = ModuleType(f"{_MODULES}{_digest(source)[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    entries, registered = dict(CATALOGUE), dict(_registered)
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
        new = [entry for name, entry in CATALOGUE.items() if entry is not entries.get(name)]
        for entry in new:
            probe(entry.part())
    except (Exception, SystemExit) as error:
        CATALOGUE.clear()
        _registered.clear()
        CATALOGUE.update(entries)
        _registered.update(registered)
        raise blame(error) or _failure(str(file), None, error) from error
    if not new:
        raise RegardError(
            f"The plugin {file} registers nothing. Put @regard.register('name') above its class."
        )


def blame(error: BaseException) -> RegardError | None:
    """One message for an exception that came through the code of a file that `load` ran."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(_MODULES)
    ]
    return _failure(*places[-1], error) if places else None


def stamps(text: str) -> list[Stamp]:
    """The plugins that a spec or a resolved model names."""
    words = set(re.findall(r"[\w-]+(?![\w=-])", text.lower()))
    return [stamp for name, stamp in sorted(_registered.items()) if name in words]


def demand(needed: Sequence[Stamp]) -> None:
    """Raises unless these very plugins are loaded. It never loads one: that would run its code."""
    for stamp in needed:
        name, file = stamp["name"], stamp["file"]
        if name not in _registered:
            raise RegardError(
                f"This run uses {name}, from the plugin {file}. Pass --plugin {file}, or in Python "
                "import that file first."
            )
        if (found := _registered[name])["sha256"] != stamp["sha256"]:
            raise RegardError(
                f"This run was trained with another version of {name}: {file} had the SHA-256 "
                f"{stamp['sha256'][:12]}, and {found['file']} has {found['sha256'][:12]}. Give "
                "the original file, or train again."
            )


def _failure(file: str, line: int | None, error: BaseException) -> RegardError:
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename == file:
        line, text = error.lineno, error.msg
    kind = "" if isinstance(error, RegardError) else f" ({type(error).__name__})"
    where = f" at line {line}" if line else ""
    return RegardError(f"The plugin {file} failed{where}{kind}: {' '.join(text.split())}")


def _stamp(name: str, part: type[Part]) -> Stamp:
    """A part typed into a notebook or a prompt has no file, and so no hash."""
    file = Path(getattr(sys.modules.get(part.__module__), "__file__", None) or "")
    if not file.is_file():
        return {"name": name, "file": "FILE", "sha256": ""}
    return {"name": name, "file": file.name, "sha256": _digest(file.read_bytes())}


def _digest(source: bytes) -> str:
    """Line ends differ between checkouts of one file."""
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()
