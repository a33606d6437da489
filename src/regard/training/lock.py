"""One writer to a folder at a time."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from regard.errors import RegardError

LOCK = ".lock"
_held: dict[Path, os.stat_result] = {}  # By folder: the file that this process has locked.


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder if need be. If nothing is written there, nothing is left behind."""
    check_held(folder)
    path = folder / LOCK
    with ExitStack() as held:
        try:
            for new in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
                new.mkdir(exist_ok=True)
                held.callback(_remove, new)
            opened = held.enter_context(path.open("ab"))
            held.enter_context(FileLock(path, timeout=0))
            # The last holder removes the file, and a lock on a removed file keeps nobody out.
            if not os.path.samestat(own := os.fstat(opened.fileno()), path.stat()):
                raise Timeout(str(path))
        except Timeout:
            raise RegardError(
                f"Another process is writing to {folder}. Wait for it, or choose another --out."
            ) from None
        except (OSError, NotImplementedError) as error:  # The latter, if the disk has no locks.
            cause = getattr(error, "strerror", None) or error
            raise RegardError(f"Cannot use {folder}: {cause}. Choose another --out.") from error
        _held[folder] = own
        try:
            yield
        finally:
            if _has_lock(folder, _held.pop(folder)):
                _remove(path)


def check_held(path: Path) -> None:
    """Before a change to `path`: a locked folder may be gone, and other work may have its name."""
    for folder, own in _held.copy().items():
        if path.is_relative_to(folder) and not _has_lock(folder, own):
            raise RegardError(
                f"{folder} or its {LOCK} was moved or deleted while this command was using it, so "
                "nothing more is written there. If it was moved, repeat the command with its new "
                "name as --out."
            )


def _has_lock(folder: Path, own: os.stat_result) -> bool:
    try:
        return os.path.samestat(own, (folder / LOCK).stat())
    except (FileNotFoundError, NotADirectoryError):
        return False


def _remove(path: Path) -> None:
    """A file, or a folder if it is empty."""
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()
