"""Work in another process. It is sent by pickle, so it is made of importable functions."""

import os
import signal
import time
from functools import partial

import pytest
import torch

from regard.errors import RegardWarning, warn
from regard.studies.bench import resident
from regard.studies.bench.scaling.apart import Apart, Unmeasured

on_linux = pytest.mark.skipif(not resident.measurable(), reason="it needs Linux and glibc")


def gap_of(work, **limits):
    with pytest.raises(Unmeasured) as raised:
        Apart(**limits).run(work)
    return raised.value.gap


def test_each_piece_of_work_has_a_new_process_with_our_threads():
    assert len({Apart().run(os.getpid), Apart().run(os.getpid), os.getpid()}) == 3
    assert Apart().run(torch.get_num_threads) == torch.get_num_threads()


def test_work_that_outlasts_its_time_is_ended():
    gap = gap_of(partial(time.sleep, 600), timeout=0.05)
    assert gap == {"cause": "time", "message": "It took more than 0.05 s."}


@on_linux
@pytest.mark.parametrize("allocate", [torch.ones, bytearray])
def test_work_that_outgrows_its_memory_fails_to_allocate(allocate):
    assert gap_of(partial(allocate, 200_000_000), memory=100_000_000)["cause"] == "memory"


@on_linux
@pytest.mark.parametrize(
    ("work", "cause", "words"),
    [
        (partial(signal.raise_signal, signal.SIGKILL), "memory", "killed"),
        (partial(signal.raise_signal, signal.SIGTERM), "failed", "crashed: Terminated"),
        (partial(os._exit, 3), "failed", "status 3"),
        (partial(int, "x"), "failed", "ValueError: invalid literal"),
    ],
)
def test_a_process_that_fails_leaves_its_reason(work, cause, words):
    gap = gap_of(work)
    assert gap["cause"] == cause
    assert words in gap["message"]


def test_a_notice_reaches_the_parent():
    with pytest.warns(RegardWarning, match="from afar"):
        Apart().run(partial(warn, "from afar"))


@on_linux
def test_resident_memory_counts_what_is_no_tensor_and_is_freed_again():
    added = Apart().run(partial(resident.added_resident, partial(bytearray, 20_000_000)))
    assert added == pytest.approx(20e6, rel=0.1)
