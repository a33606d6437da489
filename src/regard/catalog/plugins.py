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
from regard.core.parts import Part
from regard.errors import RegardError

P = TypeVar("P", bound=Part)
Stamp = dict[str, str]  # A mechanism's name, and the name and SHA-256 of the file that defines it.

_NAME = re.compile(r"[a-z][a-z0-9-]*")
_registered: dict[str, Stamp] = {}


def register(name: str) -> Callable[[type[P]], type[P]]:
    """A class decorator that gives a part a name in specs. Its annotated fields are its arguments.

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
        if not isinstance(part, type) or not issubclass(part, Part):
            raise RegardError(
                f"{name} must be a class that extends regard.Score, Pattern, Bias or Normalizer."
            )
        if "__dataclass_fields__" not in vars(part):
            part = dataclasses.dataclass(frozen=True)(part)
        _check_complete(name, part)
        part.name = name
        CATALOGUE[name], _registered[name] = Entry(part), _stamp(name, part)
        return part

    return decorate


def load(path: str | os.PathLike[str]) -> None:
    """Runs a Python file, which registers its parts."""
    file = Path(path)
    try:
        source = file.read_bytes()
    except OSError as error:
        raise RegardError(f"Cannot read the plugin {file}: {error.strerror}.") from error
    module = ModuleType(f"regard_plugin_{_digest(source)[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)
        ]
        where = f", line {lines[-1]}" if lines else ""
        kind = "" if isinstance(error, RegardError) else f"{type(error).__name__}: "
        raise RegardError(f"The plugin {file}{where} failed. {kind}{error}") from error
    if all(entry.part.__module__ != module.__name__ for entry in CATALOGUE.values()):
        raise RegardError(
            f"The plugin {file} registers nothing. Put @regard.register('name') above its class."
        )


def stamps(text: str) -> list[Stamp]:
    """The plugins that a spec or a resolved model names."""
    words = set(re.findall(r"[\w-]+(?![\w=-])", text))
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


def _check_complete(name: str, part: type[Part]) -> None:
    if missing := sorted(getattr(part, "__abstractmethods__", ())):
        raise RegardError(f"{name} must define {' and '.join(missing)}.")
    for field in dataclasses.fields(part):
        if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise RegardError(f"Every name works with no arguments: give {field.name} a default.")


def _stamp(name: str, part: type[Part]) -> Stamp:
    """A part typed into a notebook or a prompt has no file, and so no hash."""
    file = Path(getattr(sys.modules.get(part.__module__), "__file__", None) or "")
    if not file.is_file():
        return {"name": name, "file": "FILE", "sha256": ""}
    return {"name": name, "file": file.name, "sha256": _digest(file.read_bytes())}


def _digest(source: bytes) -> str:
    """Line ends differ between checkouts of one file."""
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()
