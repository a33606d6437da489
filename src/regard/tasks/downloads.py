"""Turning the names of public sets, and hf:// addresses, into paths that the readers can open."""

from collections.abc import Mapping
from typing import Any

from regard.data import remote
from regard.data.public import PublicSet, public_set
from regard.errors import RegardError, warn
from regard.results import Data
from regard.tasks.options import paths

_PARTS = ("data", "valid", "test")


def downloaded(task: str, settings: Mapping[str, Any], trains: bool = True) -> dict[str, Any]:
    """The settings, with local paths for `data`, `valid` and `test`.

    A set that has parts of its own gives each to the setting of that name. Named as `data`, it
    fills the other two as well, unless the user splits it; or it is its test part, for models that
    are only scored.
    """
    local, sets = dict(settings), {part: _named(settings, part) for part in _PARTS}
    if (whole := sets["data"]) and "test" in whole.parts and trains and "split" not in settings:
        sets |= {part: whole for part in _PARTS if part not in settings}
    for part, public in sets.items():
        if public:
            local[part] = _fetch(public, task, part, trains)
        elif any(name.startswith(remote.SCHEME) for name in paths(settings.get(part), part)):
            local[part] = [local_path(name) for name in paths(settings[part])]
    for credit in dict.fromkeys(public.credit for public in sets.values() if public):
        warn(credit)
    return local


def local_path(name: str) -> str:
    return remote.fetch(name) if name.startswith(remote.SCHEME) else name


def credit(summary: Data, settings: Mapping[str, Any]) -> None:
    """Has results and reports name the public sets among the user's settings, and their makers."""
    sets = {part: public for part in _PARTS if (public := _named(settings, part))}
    if "data" in sets:
        summary["name"] = sets["data"].name
    if sets:
        summary["credit"] = " ".join(dict.fromkeys(public.credit for public in sets.values()))


def _named(settings: Mapping[str, Any], part: str) -> PublicSet | None:
    names = paths(settings.get(part), part)
    return public_set(names[0]) if len(names) == 1 else None


def _fetch(public: PublicSet, task: str, part: str, trains: bool) -> list[str]:
    if public.task != task:
        raise RegardError(
            f"{public.name} is a set for the {public.task} task, not for {task}. Name that task, "
            f"as in `regard compare {public.task} --data {public.name}`."
        )
    if not trains and "test" in public.parts:
        part = "test"
    return public.fetch(part if part in public.parts else "data")
