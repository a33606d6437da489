"""What parts say about themselves."""

import inspect
from dataclasses import fields

from regard.catalog import plugins, rules
from regard.catalog.entries import mechanisms
from regard.core.arrangement import Arrangement
from regard.core.parts import Part, word
from regard.report.describe.facts import About


def catalogue() -> list[About]:
    return [about(entry.part()) for entry in mechanisms()]


def about(part: Part) -> About:
    """The first paragraph of a part's docstring is its formula."""
    text = inspect.cleandoc(type(part).__doc__ or "")
    if text.startswith(f"{type(part).__name__}("):  # What a dataclass makes up for itself.
        text = ""
    formula, _, notes = text.partition("\n\n")
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    roles: list[str] = [role for role in ("causal", "full", "cross") if role in rules.roles(part)]
    return About(
        name=part.name,
        spelled=str(part),
        axis=part.axis,
        paper=part.paper,
        formula=" ".join(formula.split()),
        notes=" ".join(notes.split()),
        arguments={name: None if x is None else word(x) for name, x in values.items()},
        roles=roles,
        causal="causal" in roles,
        cross="cross" in roles,
        cached=roles != ["full"] and not isinstance(part, Arrangement),
        module=f"regard.nn.{part.module}" if isinstance(part, Arrangement) else None,
        model=part.example if isinstance(part, Arrangement) else None,
        plugin=next((stamp["file"] for stamp in plugins.stamps(part.name)), None),
    )
