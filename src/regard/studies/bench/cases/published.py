"""The published models of the benchmark, and other programs' copies of them."""

import importlib
from typing import Any

import torch

from regard.errors import RegardError
from regard.studies.bench.race import Unavailable
from regard.tasks.names import load


def ours(name: str, int8: bool = False) -> Any:
    try:
        return load(name, int8=int8, device="cpu")
    except RegardError as error:
        raise Unavailable(str(error)) from error


def in_transformers(name: str, kind: str) -> Any:
    """`kind` is the name of one of its Auto classes."""
    library = importlib.import_module("transformers")
    library.logging.disable_progress_bar()
    model = getattr(library, kind).from_pretrained(name, dtype=torch.float32, use_safetensors=True)
    return model.eval()
