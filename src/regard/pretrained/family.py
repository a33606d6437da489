"""What describes a family of published models."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from regard.errors import RegardError
from regard.layers.make import Activation
from regard.models.architecture import Architecture

T = TypeVar("T")
_NEEDED: Any = object()
_SIZES = {
    "layers": "num_hidden_layers",
    "dim": "hidden_size",
    "heads": "num_attention_heads",
    "hidden": "intermediate_size",
}
ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu-tanh",
    "gelu_pytorch_tanh": "gelu-tanh",
}


@dataclass(frozen=True)
class Config:
    """A model's file of settings. Each way to read it refuses what we cannot honour."""

    model: str
    values: Mapping[str, Any]
    file: str = "config.json"

    def get(self, key: str, default: Any = _NEEDED) -> Any:
        if (value := self.values.get(key)) is not None:
            return value
        if default is _NEEDED:
            raise RegardError(f"The {self.file} of {self.model} has no {key}. Copy it again.")
        return default

    def count(self, key: str, default: Any = _NEEDED) -> int:
        value = self.get(key, default)
        if isinstance(value, bool) or not isinstance(value, int) or value < 1:
            raise self.unsupported(key, "a whole number above 0")
        return value

    def choice(self, key: str, choices: Mapping[str, T], default: str) -> T:
        value = self.get(key, default)
        if not isinstance(value, str) or value not in choices:
            raise self.unsupported(key, " or ".join(choices))
        return choices[value]

    def only(self, **usual: object) -> None:
        """Each of these settings is absent, or has the value given."""
        for key, value in usual.items():
            if self.get(key, value) != value:
                raise self.unsupported(key, "no such setting" if value is None else str(value))

    def sizes(self) -> dict[str, Any]:
        """Those of a stack of blocks, under the keys that most families took over from BERT."""
        return {ours: self.count(theirs) for ours, theirs in _SIZES.items()}

    def labels(self) -> list[str]:
        names = self.get("id2label", {"0": "LABEL_0", "1": "LABEL_1"})
        return [str(names.get(str(n), f"LABEL_{n}")) for n in range(len(names))]

    def classes(self) -> list[str]:
        """The labels of a model that chooses one of them."""
        self.only(problem_type="single_label_classification")
        if len(labels := self.labels()) < 2:
            raise self.unsupported("id2label", "two labels or more")
        return labels

    def unsupported(self, key: str, supported: str) -> RegardError:
        value = str(self.values.get(key))
        return RegardError(
            f"{self.model} has {key} = {value[:80]}, and regard supports {supported} there. Run it "
            "in transformers, with regard.register_transformers()."
        )


@dataclass(frozen=True)
class From:
    """One of our tensors as a function of theirs, whose names may hold {n} for the layer."""

    names: tuple[str, ...]
    function: Callable[..., Tensor] = lambda x: x


def stacked(*names: str) -> From:
    return From(names, lambda *tensors: torch.cat(tensors))


# Our name to theirs. A module's name stands for its weight and its bias.
Names = Mapping[str, str | From]


@dataclass(frozen=True)
class Family:
    title: str
    classes: Collection[str]  # The values of `architectures` that it can load.
    settings: Callable[[Config, Collection[str]], Architecture]  # Also given the tensors' names.
    names: Callable[[Config, Collection[str]], Names]
    prefix: str = ""  # Of the tensors' names, in a checkpoint that has a head.
    unused: str = "(?!)"  # Matches the tensors that no result depends on.


def attention(ours: str, theirs: str, *qkvo: str) -> dict[str, str]:
    roles = zip(("query", "key", "value", "output"), qkvo, strict=True)
    return {f"{ours}.projections.{role}": f"{theirs}.{name}" for role, name in roles}
