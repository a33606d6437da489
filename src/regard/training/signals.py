"""Holding back Ctrl-C and SIGTERM until the work is saved."""

import signal
import threading
from typing import Self


class HeldSignals:
    """On leaving, or at `deliver`, a held signal gets the effect that it would have had.

    A second Ctrl-C has it at once. Python tells only its main thread of signals, so in any other
    none is held.
    """

    def __init__(self) -> None:
        self.pending = 0  # The signal's number.
        self._handlers = {}
        if threading.current_thread() is threading.main_thread():
            found = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)}
            # None stands for a handler that was not set from Python, and cannot be put back.
            self._handlers = {n: h for n, h in found.items() if h not in (None, signal.SIG_IGN)}

    def __enter__(self) -> Self:
        for number in self._handlers:
            signal.signal(number, self._hold)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        pending, self.pending = self.pending, 0
        if pending:
            signal.raise_signal(pending)

    def deliver(self) -> None:
        """It returns only if the program's own handler does."""
        self.__exit__()
        self.__enter__()

    def _hold(self, number: int, frame: object) -> None:
        if self.pending and number == signal.SIGINT:
            self.deliver()
        else:
            self.pending = self.pending or number
