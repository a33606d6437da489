"""A command's end by Ctrl-C or SIGTERM, with one line and no traceback."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO


@contextmanager
def stoppable() -> Iterator[None]:
    """Either signal unwinds the work, and ends with the status that a shell gives it."""
    stops: list[tuple[int, KeyboardInterrupt]] = []
    working, report = True, sys.unraisablehook

    def stop(number: int, frame: object) -> None:
        stops.append((number, KeyboardInterrupt()))
        if working:
            raise stops[-1][1]

    def stop_again(lost: Any) -> None:
        """Python drops what is raised while it runs a finalizer."""
        if stops and lost.exc_value is stops[-1][1]:
            threading.Timer(0.01, signal.raise_signal, [stops[-1][0]]).start()
        else:
            report(lost)

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    restore.callback(signal.signal, number, signal.signal(number, stop))
            sys.unraisablehook = stop_again
            restore.callback(setattr, sys, "unraisablehook", report)
        try:
            yield
        except BaseException:  # A library may have turned the stop into an error of its own.
            if not stops:
                raise
        finally:
            working = False
        if stops:
            notes = getattr(stops[-1][1], "__notes__", [])
            try:
                print("Stopped.", *notes, file=sys.stderr, flush=True)
            except OSError:  # The same Ctrl-C has ended the pipe's reader.
                abandon(sys.stderr)
            sys.exit(128 + stops[0][0])


def abandon(stream: TextIO) -> None:
    """Python would try its buffer again at exit, and fail with a status of its own."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
