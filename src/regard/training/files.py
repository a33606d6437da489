"""Writing a file whole or not at all, and naming what is wrong with one that is read."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from regard.errors import RegardError
from regard.training.lock import check_held

_DRAFTS = f"*.{'[0-9a-f]' * 8}.partial"


class Damaged(RegardError):
    """A file of a run is not as it was written. `fact` is the message without its advice."""

    def __init__(self, path: Path, fact: str, remedy: str = "train again in a new folder") -> None:
        super().__init__(path, fact, remedy)
        self.path, self.fact, self._remedy = path, fact, remedy

    def __str__(self) -> str:
        return f"{self.fact} Restore it from a copy, or {self._remedy}."

    def mended_by(self, remedy: str) -> "Damaged":
        return Damaged(self.path, self.fact, remedy)


class Draft:
    """A file's next content, which is written beside it."""

    def __init__(self, path: Path) -> None:
        stem = path.name.partition(".")[0][:40]
        self.path, self._partial = path, path.with_name(f"{stem}.{secrets.token_hex(4)}.partial")
        check_held(path)
        with self._writing():
            self._file = self._partial.open("xb")
        with suppress(OSError):
            shutil.copymode(path, self._partial)

    def write(self, content: bytes | memoryview) -> None:
        with self._writing():
            self._file.write(content)

    def finish(self) -> None:
        with self._writing():
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()

    def adopt(self) -> None:
        check_held(self.path)
        with self._writing():
            self._partial.replace(self.path)

    def discard(self) -> None:
        with suppress(OSError):  # On a full disk it fails again to write its buffer.
            self._file.close()
        self._partial.unlink(missing_ok=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RegardError(
                f"Could not write {self.path}: {error.strerror}. Mend that and repeat the command; "
                "what was saved before is intact."
            ) from error


@contextmanager
def replacing(*paths: Path) -> Iterator[list[Draft]]:
    """The old files stay until all the new ones are complete on disk."""
    with ExitStack() as stack:
        drafts = []
        for path in paths:
            drafts.append(Draft(path))
            stack.callback(drafts[-1].discard)
        yield drafts
        for draft in drafts:
            draft.finish()
        for draft in drafts:
            draft.adopt()


def make_folder(path: Path) -> None:
    check_held(path)
    path.mkdir(parents=True, exist_ok=True)


def remove(path: Path) -> None:
    """A file, or a folder with all that it holds, if there is one."""
    check_held(path)
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Those that a killed process left."""
    for path in folder.glob(_DRAFTS):
        remove(path)


def encoded(text: str) -> bytes:
    """A file's name that is not UTF-8 reaches text as surrogates."""
    return text.encode(errors="backslashreplace")


def write(path: Path, *parts: str | bytes | memoryview) -> None:
    with replacing(path) as (draft,):
        for part in parts:
            draft.write(encoded(part) if isinstance(part, str) else part)


def copy(source: Path, path: Path) -> None:
    write(path, source.read_bytes())


def write_json(path: Path, value: object) -> None:
    write(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except (OSError, ValueError) as error:
        raise damaged(path, error) from error


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from error
    if not isinstance(value, dict):
        raise damaged(path, "it holds no JSON object")
    return value


def damaged(path: Path, cause: object) -> Damaged:
    reason = getattr(cause, "strerror", None) or " ".join(str(cause).split())[:200]
    reason = "it does not exist" if isinstance(cause, FileNotFoundError) else reason
    return Damaged(path, f"{path} is damaged or missing ({reason}).")
