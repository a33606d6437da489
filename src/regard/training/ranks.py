"""The processes of one job, and how they keep in step. A single process needs no messages."""

import atexit
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor

from regard.core.arguments import check_positive
from regard.errors import RegardError, RegardWarning, describe
from regard.training.launch import Launch, LostRank, SharedMistake, read_launch
from regard.training.placement import DeviceName, choose_device

T = TypeVar("T")
_TIMEOUT, _LONGEST_TIMEOUT = 600.0, 10**7  # Seconds.
_BEAT = 0.25
# Its errors have no class of their own, and not all of them name it.
_OF_GLOO = re.compile(r"gloo|pair closure|by peer|Socket (unexpectedly )?closed", re.IGNORECASE)


class Ranks:
    """Every rank must call the same methods in the same order."""

    def __init__(self, launch: Launch, timeout: float = _TIMEOUT) -> None:
        self.rank, self.size = launch.rank, launch.size
        self._launch, self._timeout = launch, timeout
        self._pulse: _Pulse | None = None

    def group(self, device: str = "cpu") -> Any:
        """For tensors on this kind of device. Decisions go by the CPU's, and wait for no GPU."""
        return _group("nccl" if device == "cuda" else "gloo", self._timeout)

    def device(self, name: DeviceName) -> torch.device:
        """As `choose_device`, but the ranks of a machine take a GPU each."""
        device, launch = choose_device(name), self._launch
        if self.size == 1 or device.type != "cuda":
            return device
        if ":" not in str(name):
            if launch.local_rank >= (count := torch.cuda.device_count()):
                raise RegardError(
                    f"This machine has more ranks than its {count} GPUs. Lower --nproc-per-node, "
                    "or use --device cpu."
                )
            device = torch.device("cuda", launch.local_rank)
        elif launch.local_size > 1:
            raise RegardError(
                f"--device {name} would put all of this machine's ranks on one GPU. Leave it out, "
                "and choose their GPUs with CUDA_VISIBLE_DEVICES."
            )
        torch.cuda.set_device(device)
        return device

    def each(self, work: Callable[[], T]) -> T:
        """Does work that sends nothing and may take any time, and then waits for the others.

        If it ends in a user's mistake on any rank, all raise that.
        """
        if self.size == 1:
            return work()
        result, mistake = None, None
        with _Pulse(self.group()) as self._pulse:
            try:
                result = work()
            except (RegardError, OSError) as error:
                mistake, self._pulse.failed = describe(error), True
            except _Abandoned:
                pass
        if self._pulse.any_failed:
            mistakes: list[str | None] = [None] * self.size
            dist.all_gather_object(mistakes, mistake, self.group())
            rank, mistake = next((n, told) for n, told in enumerate(mistakes) if told)
            raise SharedMistake(f"On rank {rank}: {mistake}" if rank else mistake)
        return cast(T, result)

    def check(self) -> None:
        """Long work in `each` may call this, to end early once another rank has failed."""
        if self._pulse and (self._pulse.any_failed or self._pulse.error):
            raise _Abandoned

    def first(self, work: Callable[[], T]) -> T:
        """As `each`, but rank 0 alone does the work, and all get its result."""
        if self.size == 1:
            return work()
        results = [self.each(lambda: None if self.rank else work())]
        dist.broadcast_object_list(results, 0, self.group())
        return cast(T, results[0])

    @contextmanager
    def first_holds(self, held: AbstractContextManager[None]) -> Iterator[None]:
        with ExitStack() as stack:
            self.first(lambda: stack.enter_context(held))
            yield

    def agree(self, **facts: object) -> None:
        """Ranks that were given different work would otherwise mix it up, or wait in vain."""
        firsts = self.first(lambda: facts)

        def compare() -> None:
            if other := [name for name in facts if facts[name] != firsts.get(name)]:
                raise RegardError(
                    f"It differs from rank 0 in its {other[0]}. Give every rank the same command, "
                    "and the same files."
                )

        self.each(compare)

    def broadcast(self, x: Tensor) -> Tensor:
        """Overwrites x with rank 0's."""
        if self.size > 1:
            dist.broadcast(x, 0, self.group(x.device.type))
        return x

    def add_up(self, x: Tensor) -> Tensor:
        """Overwrites x with its sum over the ranks."""
        if self.size > 1:
            dist.all_reduce(x, group=self.group(x.device.type))
        return x

    def sync(self, seconds: float, signal: int) -> tuple[float, int]:
        """Rank 0's clock, and any rank's signal, so that every rank decides alike."""
        if self.size == 1:
            return seconds, signal
        both = torch.tensor([0 if self.rank else seconds, signal], dtype=torch.float64)
        dist.all_reduce(both, dist.ReduceOp.MAX, self.group())
        return float(both[0]), int(both[1])


ALONE = Ranks(Launch())


@contextmanager
def joined(timeout: float | None) -> Iterator[Ranks]:
    """The ranks that the environment names. `timeout` is the longest wait for one, in seconds."""
    check_positive("Training", timeout=timeout)
    timeout = _TIMEOUT if timeout is None else min(max(timeout, 1), _LONGEST_TIMEOUT)
    if (launch := read_launch()).size == 1:
        yield ALONE
        return
    if not dist.is_available():
        raise RegardError("This PyTorch has no torch.distributed. Install one that has it.")
    try:
        if not dist.is_initialized():
            dist.init_process_group("gloo", timeout=timedelta(seconds=timeout))
            atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
        _group("gloo", timeout)
    except RuntimeError as error:
        raise LostRank(
            f"Rank {launch.rank} could not join the others ({_cause(error)}). Start all "
            f"{launch.size} within the --timeout of {timeout:g} s, with one MASTER_ADDR and a free "
            "MASTER_PORT."
        ) from error
    try:
        with warnings.catch_warnings():
            if launch.rank:
                warnings.simplefilter("ignore", RegardWarning)
            yield Ranks(launch, timeout)
    except RuntimeError as error:
        if not isinstance(error, dist.DistError) and not _OF_GLOO.search(str(error)):
            raise
        stalled = re.search(r"timed out|timeout", str(error), re.IGNORECASE)
        what = (
            f"gave no answer within the --timeout of {timeout:g} s"
            if stalled
            else "has ended or failed"
        )
        raise LostRank(
            f"Rank {launch.rank} stops, because another rank {what} ({_cause(error)}). Repeat the "
            "command to go on from the last checkpoint."
        ) from error


@cache
def _group(backend: str, timeout: float) -> Any:
    """Kept for later jobs, since PyTorch's caches of sharded operations refer to it."""
    return dist.new_group(backend=backend, timeout=timedelta(seconds=timeout))


def _cause(error: Exception) -> str:
    """The first sentence, without its place in the library's source."""
    text = re.sub(r"^.*\[[^\]]*\.(cc|cpp|h):\d+\] *", "", str(error).strip().partition("\n")[0])
    return text.partition(". ")[0].rstrip(".")[:160]


class _Abandoned(Exception):
    pass


class _Pulse(threading.Thread):
    """While the ranks work apart, they keep telling each other whether they are done.

    So the timeout ends a wait for a rank that is gone or frozen, and not for one that is busy.
    """

    def __init__(self, group: Any) -> None:
        super().__init__(daemon=True)
        self._ranks, self._done = group, threading.Event()
        self.failed = self.any_failed = self._leaving = False
        self.error: RuntimeError | None = None

    def __enter__(self) -> "_Pulse":
        self.start()
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self._leaving = kind is not None
        self._done.set()
        self.join()
        if self.error and not self._leaving:
            raise self.error

    def run(self) -> None:
        working = True
        while working:
            done = self._done.wait(_BEAT)
            if self._leaving:
                return
            flags = torch.tensor([not done, self.failed], dtype=torch.long)
            try:
                dist.all_reduce(flags, group=self._ranks)
            except RuntimeError as error:
                self.error = error
                return
            working, self.any_failed = map(bool, flags.tolist())
