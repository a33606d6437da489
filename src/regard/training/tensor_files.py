"""Tensors in safetensors files, with notes in JSON and a checksum."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from regard.training import files


def write(path: Path, tensors: Mapping[str, Tensor], notes: object = None) -> None:
    dense = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(notes)
    files.write(
        path, safetensors.torch.save(dense, {"notes": text, "crc32": checksum(dense, text)})
    )


def write_integers(path: Path, name: str, values: NDArray[np.int64], notes: object) -> None:
    """As `write`, for a mapped array that the library would first copy into memory."""
    entry = {"dtype": "I64", "shape": [len(values)], "data_offsets": [0, values.nbytes]}
    header = json.dumps({"__metadata__": {"notes": json.dumps(notes)}, name: entry}).encode()
    header += b" " * (-len(header) % 8)
    files.write(path, len(header).to_bytes(8, "little") + header, np.asarray(values, "<i8").data)


def read(path: Path, mapped: bool = False) -> tuple[dict[str, Tensor], Any]:
    """The tensors and the notes. Nothing in the file is ever run."""
    with _opened(path) as file:
        names, kept = file.keys(), file.metadata() or {}
        tensors = {name: file.get_tensor(name) for name in names}
        tensors = tensors if mapped else {name: x.clone() for name, x in tensors.items()}
        if "crc32" in kept and kept["crc32"] != checksum(tensors, kept.get("notes", "")):
            raise ValueError("its checksum is wrong")
        return tensors, json.loads(kept.get("notes", "null"))


def read_notes(path: Path) -> Any:
    """Without reading the tensors."""
    with _opened(path) as file:
        return json.loads((file.metadata() or {}).get("notes", "null"))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            yield file
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise files.damaged(path, error) from error


def checksum(tensors: Mapping[str, Tensor], text: str = "") -> str:
    value = zlib.crc32(text.encode())
    for _, tensor in sorted(tensors.items()):
        if tensor.numel():
            content = tensor.detach().contiguous().flatten().view(torch.uint8)
            value = zlib.crc32(content.numpy().data, value)
    return f"{value:08x}"
