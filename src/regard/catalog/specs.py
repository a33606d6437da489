"""Turns parsed terms into parts."""

from dataclasses import fields
from typing import Any, get_args

import torch

from regard.catalog.entries import CATALOGUE
from regard.catalog.synonyms import misnamed
from regard.catalog.syntax import Sum, Term, Value, parse_spec
from regard.core.parts import Part, Spec
from regard.errors import RegardError, unknown

SpecLike = str | Part | Spec | None
_TRUTHS = {"true": True, "false": False}


def as_spec(spec: SpecLike) -> Spec:
    """The typed twin of a spec. None names no part, so every default applies."""
    if isinstance(spec, str):
        return _read(spec)
    if spec is None or isinstance(spec, Part | Spec):
        return Spec() if spec is None else Spec() + spec
    raise RegardError(f"A spec is text such as 'rope + sliding-window(256)', not {spec!r}.")


def _read(text: str) -> Spec:
    if torch.compiler.is_compiling():
        from regard.catalog import traced  # Loading it loads the compiler, which takes a second.

        return getattr(traced.specs, traced.store(text, _parse))
    return _parse(text)


def _parse(text: str) -> Spec:
    return build_spec(parse_spec(text))


def build_spec(parsed: Sum) -> Spec:
    parts = []
    for term in parsed.terms:
        if term.name not in CATALOGUE:
            raise misnamed("mechanism", term.name, CATALOGUE)
        part = CATALOGUE[term.name].part
        parts.append(part(**bind(term, part)))
    return Spec(tuple(parts))


def bind(term: Term, owner: type) -> dict[str, Any]:
    """The term's arguments, under the names of the dataclass's fields."""
    types = {field.name: field.type for field in fields(owner)}
    if term.arguments and not types:
        raise RegardError(f"{term.name} takes no arguments. Write it without brackets.")
    bound: dict[str, Any] = {}
    for index, (key, value) in enumerate(term.arguments):
        if key is None and index >= len(types):
            raise RegardError(f"{term.name} has too many arguments. It takes: {', '.join(types)}.")
        if key is None and index and term.arguments[index - 1][0]:
            raise RegardError(
                f"{term.name} has an argument without a name after one with a name. "
                f"Name it too: {', '.join(types)}."
            )
        name = key or list(types)[index]
        if name not in types:
            raise unknown(f"argument of {term.name}", name, types)
        if name in bound:
            raise RegardError(f"{term.name} is given {name} twice. Give it once.")
        bound[name] = _convert(value, Spec in get_args(types[name]), f"{term.name}: {name}")
    return bound


def _convert(value: Value, wants_spec: bool, place: str) -> object:
    if wants_spec:
        if isinstance(value, Sum):
            return build_spec(value)
        raise RegardError(f"{place} must be a spec, such as scaled-dot, but is {value!r}.")
    if isinstance(value, tuple):
        return tuple(_convert(item, False, place) for item in value)
    if not isinstance(value, Sum):
        return value
    word, *more = value.terms
    if more or word.arguments:
        raise RegardError(f"{place} takes one number or word, not a spec.")
    return _TRUTHS.get(word.name, word.name)
