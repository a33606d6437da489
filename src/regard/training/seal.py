"""Checksums, which tell a run's own files from damaged ones and from those of another run."""

import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from regard.training import files, tensor_files

Seal = Mapping[str, str]  # By the name of a file.


def seal_of(run: Path, names: Iterable[str]) -> Seal:
    """Of those files that exist."""
    return {name: _checksum(run / name) for name in names if (run / name).exists()}


def breach(run: Path, seal: Seal, keeper: str) -> files.Damaged | None:
    """The error for the first file that is not as it was sealed. `keeper` holds the seal."""
    for name, sealed in seal.items():
        try:
            if _checksum(run / name) != sealed:
                cause = f"it has been changed, or it or {keeper} is from another run"
                return files.damaged(run / name, cause)
        except files.Damaged as error:
            return error
    return None


def _checksum(path: Path) -> str:
    """Of the content, whose layout a library, an editor or Git on Windows may change."""
    if path.suffix == ".safetensors":
        tensors, notes = tensor_files.read(path, mapped=True)
        return tensor_files.checksum(tensors, json.dumps(notes))
    layout = b" \t\r\n" if path.suffix == ".json" else b""
    return f"{zlib.crc32(files.read_text(path).encode().translate(None, layout)):08x}"
