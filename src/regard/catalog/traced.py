"""Lets torch.compile, which cannot trace the parser, read a spec that is given as text.

The compiler runs `store` as plain Python while it traces, and then finds the parts in `specs`.
"""

from collections.abc import Callable
from types import ModuleType

import torch

from regard.core.parts import Spec

specs = ModuleType("specs")


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def store(text: str, parse: Callable[[str], Spec]) -> str:
    """Parses the text, and returns the attribute of `specs` that holds the result."""
    name = f"spec_{text.encode().hex()}"
    if not hasattr(specs, name):
        setattr(specs, name, parse(text))
    return name
