"""One writer to a folder at a time."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from regard.errors import RegardError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder if need be. If nothing is written there, nothing is left behind."""
    path = folder / ".lock"
    with ExitStack() as held:
        try:
            for new in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
                new.mkdir(exist_ok=True)
                held.callback(_remove, new)
            opened = held.enter_context(path.open("ab"))
            held.enter_context(FileLock(path, timeout=0))
            # The last holder removes the file, and a lock on a removed file keeps nobody out.
            if not os.path.samestat(os.fstat(opened.fileno()), path.stat()):
                raise Timeout(str(path))
        except Timeout:
            raise RegardError(
                f"Another process is writing to {folder}. Wait for it, or choose another --out."
            ) from None
        except (OSError, NotImplementedError) as error:  # The latter, if the disk has no locks.
            cause = getattr(error, "strerror", None) or error
            raise RegardError(f"Cannot use {folder}: {cause}. Choose another --out.") from error
        held.callback(_remove, path)
        yield


def _remove(path: Path) -> None:
    """A file, or a folder if it is empty."""
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()
