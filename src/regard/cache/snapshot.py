"""Putting a cache back as it was, after a call that failed half way."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from regard.core.memory import Cache


def snapshot(cache: Cache) -> Callable[[], None]:
    """What undoes the next call. No tensor is copied, as no call writes over a token in use."""
    saved = _copied(vars(cache))
    return lambda: vars(cache).update(saved)


def _copied(x: Any) -> Any:
    if isinstance(x, dict):
        return {key: _copied(each) for key, each in x.items()}
    if isinstance(x, list):
        return [_copied(each) for each in x]
    if isinstance(x, Tensor) or not hasattr(x, "__dict__"):
        return x
    twin = object.__new__(type(x))
    vars(twin).update(_copied(vars(x)))
    return twin
