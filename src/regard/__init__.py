"""Attention mechanisms for PyTorch: verified, fast on a CPU, and compared on your own data."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regard import nn, parts
    from regard.backends.dispatch import use_backend
    from regard.bridge.register import register_transformers
    from regard.catalog.entries import mechanisms
    from regard.catalog.plugins import register
    from regard.core.edges import Edges
    from regard.core.losses import extra_losses
    from regard.core.memory import Cache, Shared
    from regard.core.parts import Pattern
    from regard.core.recurrence import Decay, Features, Update
    from regard.core.scores import Score
    from regard.core.stages import Bias, Normalizer
    from regard.errors import RegardError, RegardWarning
    from regard.layers.attend import attend
    from regard.layers.attention import Attention
    from regard.layers.record import record, record_edges
    from regard.layers.scan import scan
    from regard.studies.compare import compare
    from regard.studies.evaluate import evaluate
    from regard.studies.inspect import inspect
    from regard.studies.train import train
    from regard.tasks.names import load

    __version__: str

__all__ = [
    "Attention",
    "Bias",
    "Cache",
    "Decay",
    "Edges",
    "Features",
    "Normalizer",
    "Pattern",
    "RegardError",
    "RegardWarning",
    "Score",
    "Shared",
    "Update",
    "attend",
    "compare",
    "evaluate",
    "extra_losses",
    "inspect",
    "load",
    "mechanisms",
    "nn",
    "parts",
    "record",
    "record_edges",
    "register",
    "register_transformers",
    "scan",
    "train",
    "use_backend",
]

# Each name is imported at first use, so that a layer costs no data or plotting library.
_HOMES = {
    "Attention": "layers.attention",
    "Bias": "core.stages",
    "Cache": "core.memory",
    "Decay": "core.recurrence",
    "Edges": "core.edges",
    "Features": "core.recurrence",
    "Normalizer": "core.stages",
    "Pattern": "core.parts",
    "RegardError": "errors",
    "RegardWarning": "errors",
    "Score": "core.scores",
    "Shared": "core.memory",
    "Update": "core.recurrence",
    "attend": "layers.attend",
    "compare": "studies.compare",
    "evaluate": "studies.evaluate",
    "extra_losses": "core.losses",
    "inspect": "studies.inspect",
    "load": "tasks.names",
    "mechanisms": "catalog.entries",
    "record": "layers.record",
    "record_edges": "layers.record",
    "register": "catalog.plugins",
    "register_transformers": "bridge.register",
    "scan": "layers.scan",
    "train": "studies.train",
    "use_backend": "backends.dispatch",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("regard")
    if name in ("nn", "parts"):
        return importlib.import_module(f"regard.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'regard' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"regard.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
