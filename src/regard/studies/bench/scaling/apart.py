"""Doing a piece of work in a process of its own, which may die without harm to this one."""

import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import torch

from regard.catalog import plugins
from regard.errors import RegardError, RegardWarning, is_exhaustion, warn
from regard.report.bench.measurements import Cause, Gap
from regard.studies.bench.resident import LINUX, read_bytes

T = TypeVar("T")
# A first backward pass imports torch._dynamo, which takes longer than most points do.
_PRELOADED = ["regard.studies.bench.scaling.points", "torch._dynamo"]
_SHARE = 0.8  # Of the memory that is free when a process starts.


class Unmeasured(RegardError):
    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.gap = Gap(cause=cause, message=message)


@dataclass(frozen=True)
class Apart:
    plugins: Sequence[str] = ()  # Files for each process to load.
    timeout: float | None = None  # Seconds, from when the process is ready.
    memory: int | None = None  # Bytes that it may add, on Linux. None is most of what is free.

    def run(self, work: Callable[[], T]) -> T:
        """What `work` returns, or else `Unmeasured`. Both it and its result are pickled."""
        context: Any = multiprocessing.get_context("forkserver" if LINUX else "spawn")
        if LINUX:
            _start_server()
        ours, theirs = context.Pipe(duplex=False)
        child = context.Process(
            target=self._serve, args=(work, torch.get_num_threads(), theirs), daemon=True
        )
        child.start()
        theirs.close()
        try:
            ours.recv()
            if not ours.poll(self.timeout):
                raise Unmeasured("time", f"It took more than {self.timeout:g} s.")
            result, gap, notices = ours.recv()
        except EOFError:
            child.join()
            raise _death(child.exitcode) from None
        finally:
            child.kill()
            child.join()
            ours.close()
        for notice in notices:
            warn(notice)
        if gap:
            raise Unmeasured(**gap)
        return result

    def _serve(self, work: Callable[[], object], threads: int, pipe: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears it, and ends this process.
        if LINUX:  # If the parent has ended first, this process does so at its next message.
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.dup2(2, 1)  # What a plugin prints must stay out of the results.
        torch.set_num_threads(threads)
        torch.manual_seed(0)
        pipe.send("ready")
        result = gap = None
        with warnings.catch_warnings(record=True) as caught:
            try:
                for file in self.plugins:
                    plugins.load(file)
                _limit_memory(self.memory)
                result = work()
            except Exception as error:
                gap = _explain(error)
        pipe.send((result, gap, [str(w.message) for w in caught if w.category is RegardWarning]))


def _start_server() -> None:
    """It imports but computes nothing, so its forks start clean. Only we are to hear Ctrl-C."""
    forkserver.set_forkserver_preload(_PRELOADED)
    resource_tracker.ensure_running()  # The server would start it, and so unblock the signal.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _limit_memory(room: int | None) -> None:
    """Makes an allocation fail before the machine swaps."""
    if sys.platform == "linux":
        import resource

        room = room or int(_SHARE * read_bytes("/proc/meminfo")["MemAvailable"])
        limit = read_bytes()["VmData"] + room
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or limit < soft:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))
        with suppress(OSError):  # A container may fill sooner. Then this is the process to kill.
            Path("/proc/self/oom_score_adj").write_text("1000")


def _explain(error: Exception) -> Gap:
    text = " ".join(str(error).split())
    if is_exhaustion(error):
        return Gap(cause="memory", message="It needs more memory than is free.")
    if isinstance(error, RegardError):
        return Gap(cause="refused", message=text)
    blamed = plugins.blame(error) or f"{type(error).__name__}: {text}"
    return Gap(cause="failed", message=str(blamed))


def _death(status: int) -> Unmeasured:
    if status >= 0:
        return Unmeasured("failed", f"Its process ended with status {status}.")
    if -status == signal.SIGKILL:
        return Unmeasured("memory", "Its process was killed, most likely for want of memory.")
    return Unmeasured("failed", f"Its process crashed: {signal.strsignal(-status)}.")
