"""Writing a file whole or not at all, and naming what is wrong with one that is read."""

import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from regard.errors import RegardError


def write(path: Path, content: str | bytes) -> None:
    """The old file stays until the new one is complete on disk."""
    if isinstance(content, str):  # A file's name that is not UTF-8 reaches text as surrogates.
        content = content.encode(errors="backslashreplace")
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if partial.is_file():
            partial.unlink()
        raise RegardError(
            f"Could not write {path}: {error.strerror}. Mend that and repeat the command; "
            "what was saved before is intact."
        ) from error


def copy(source: Path, path: Path) -> None:
    write(path, source.read_bytes())


def write_json(path: Path, value: object) -> None:
    write(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def write_tensors(path: Path, tensors: dict[str, Tensor], notes: object = None) -> None:
    dense = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    write(path, safetensors.torch.save(dense, {"notes": json.dumps(notes)}))


def read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except (OSError, ValueError) as error:
        raise damaged(path, error) from error


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        value = json.loads(text)
    except ValueError as error:
        raise damaged(path, error) from error
    if not isinstance(value, dict):
        raise damaged(path, "it holds no JSON object")
    return value


def read_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors and the notes. Nothing in the file is ever run."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
            return tensors, json.loads((file.metadata() or {}).get("notes", "null"))
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise damaged(path, error) from error


def damaged(path: Path, cause: object) -> RegardError:
    reason = getattr(cause, "strerror", None) or " ".join(str(cause).split())[:200]
    return RegardError(
        f"{path} is damaged or missing ({reason}). Restore it from a copy, or train again in a "
        "new folder."
    )
