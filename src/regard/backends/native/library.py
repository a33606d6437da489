"""Loads the compiled kernels, and mirrors the structures of csrc/problem.h and csrc/export.h."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch

from regard.errors import warn

# Best first.
INSTRUCTION_SETS = ("avx512", "avx2", "neon", "baseline")
Struct = TypeVar("Struct", bound=ctypes.Structure)


class View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        *((axis, ctypes.c_int64) for axis in ("batch", "head", "row", "column")),
    )


def _named(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Problem(ctypes.Structure):
    _fields_ = (
        *_named(ctypes.c_int64, "batch heads kv_heads queries keys dim value_dim"),
        *_named(ctypes.c_int64, "causal seed drop_below"),
        *_named(ctypes.c_double, "scale keep_scale"),
        ("threads", ctypes.c_int64),
        ("parallel_for", ctypes.c_void_p),
        *_named(View, "q k v vector ranges key_mask mask bias out stats"),
        *_named(ctypes.c_int64, "span_count stride query_radius key_radius logistic"),
        *_named(ctypes.c_double, "cap shift"),
        *_named(View, "spans query_positions key_positions slopes by_query by_key of_query of_key"),
        ("splits", ctypes.c_int64),
        *_named(View, "dout dq dk dv dbias dvector dlse dby_query dby_key dof_query dof_key"),
    )


class Kernels(ctypes.Structure):
    _fields_ = _named(ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.POINTER(Problem)), "forward backward")


def opened() -> ctypes.CDLL:
    if other := os.environ.get("REGARD_KERNELS"):  # As `make neon` and `make sanitize` set it.
        return ctypes.CDLL(other)
    # An editable install keeps the sources and the built library in two folders.
    paths = [Path(folder, "libregard_kernels.so") for folder in sys.modules["regard"].__path__]
    if not (built := [path for path in paths if path.exists()]):
        raise OSError("regard was installed without its kernels")
    return ctypes.CDLL(str(built[0]))


def _load() -> tuple[dict[str, Kernels], int]:
    """The kernels that this processor can run, and the address of PyTorch's parallel loop."""
    library = opened()
    library.regard_problem_size.restype = ctypes.c_int64
    if library.regard_problem_size() != ctypes.sizeof(Problem):
        raise OSError("the kernels were built from another version of regard")
    library.regard_kernels.restype = ctypes.POINTER(Kernels)
    found = {name: library.regard_kernels(name.encode()) for name in INSTRUCTION_SETS}
    # Looking in PyTorch's extension module also searches the libraries that it links.
    parallel_for = ctypes.CDLL(torch._C.__file__).torch_parallel_for
    address = ctypes.cast(parallel_for, ctypes.c_void_p).value or 0
    return {name: kernels.contents for name, kernels in found.items() if kernels}, address


try:
    KERNELS, PARALLEL_FOR = _load()
    MISSING = None
except (OSError, AttributeError) as error:
    KERNELS, PARALLEL_FOR, MISSING = {}, 0, str(error)

instruction_set = next(iter(KERNELS), "none")


_OnJob = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)


class _Runner(ctypes.Structure):
    _fields_ = (("size", ctypes.c_int64), ("run", _OnJob))


class Passes(ctypes.Structure):
    _fields_ = (("size", ctypes.c_int64), ("forward", _OnJob), ("backward", _OnJob))


def exported(
    name: str, kind: type[Struct], fits: Callable[[Struct], bool], notice: str
) -> dict[str, Struct]:
    """The structure `name` for each instruction set here; or none, with the `notice`."""
    try:
        found = {n: kind.in_dll(opened(), f"regard_{name}_{n}") for n in KERNELS}
        if all(map(fits, found.values())):
            return found
    except ValueError:  # No such symbol.
        pass
    warn(f"{notice} Install regard again.")
    return {}


def runners(name: str, size: int) -> dict[str, Any]:
    """A kernel that takes `size` packed bytes, for each instruction set here."""
    notice = (
        f"Some work will be slower: the {name} kernel was built from another version of regard."
    )
    found = exported(name, _Runner, lambda runner: runner.size == size, notice)
    return {n: runner.run for n, runner in found.items()}


def passes(name: str, size: int, notice: str) -> dict[str, Passes]:
    """The same for a kernel that has a forward and a backward pass."""
    return exported(name, Passes, lambda kernel: kernel.size == size, notice)


@functools.cache
def warn_if_missing() -> None:
    if MISSING:
        warn(
            f"Attention will run on slower PyTorch code: {MISSING}. Sliding windows and other "
            "sparse patterns, dropout, additive scores, scans and decoding lose the most. "
            "Install GCC or Clang, then install regard again."
        )
