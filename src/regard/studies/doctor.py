"""`regard doctor`: what regard will run on here, found by running it."""

import os
import platform
import shutil
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
from torch import Tensor

from regard.backends.dispatch import BACKENDS, ONLY_CUDA, use_backend
from regard.backends.native import library
from regard.errors import RegardWarning
from regard.machine.description import describe_machine
from regard.machine.memory import physical_memory
from regard.report.doctor import Check, Diagnosis
from regard.studies.bench import peers
from regard.studies.specimens.kernel_families import FAMILIES, Call, Family, pairwise
from regard.training.precision import products_in

_TOLERANCE = 1e-3
_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_BUILD = "Install GCC or Clang, then install regard again."
_REPORT = "Install regard again. If this stays, please report it with the output of --json."


def diagnose() -> Diagnosis:
    machine, cores = describe_machine(), _cores()
    with products_in("auto"):
        bfloat16 = torch.is_autocast_enabled("cpu")
    with warnings.catch_warnings(action="ignore", category=RegardWarning):  # Each check tells.
        backends = [_backend(name) for name in BACKENDS if name not in ONLY_CUDA]
        kernels = [_kernel(name) for name in FAMILIES]
    return Diagnosis(
        versions={
            "regard": machine["regard"],
            "torch": machine["torch"],
            "numpy": version("numpy"),
            "Python": platform.python_version(),
        },
        system=platform.platform(),
        processor=machine["processor"],
        memory_bytes=physical_memory(),
        instruction_set=library.instruction_set,
        instruction_sets=list(library.KERNELS),
        threads=machine["threads"],
        cores=cores,
        bfloat16=bfloat16,
        devices=list(_devices()),
        backends=backends,
        kernels=kernels,
        peers=list(_peers()),
        advice=_advice(machine["threads"], cores),
    )


def _backend(name: str) -> Check:
    if name == "native" and library.MISSING:
        return _unusable(name, library.MISSING, _BUILD)
    return _tried(name, name, Family(lambda: True, pairwise))


def _kernel(name: str) -> Check:
    family = FAMILIES[name]
    if library.MISSING:
        return _unusable(name, library.MISSING, _BUILD)
    if not family.loaded():  # Its callers would fall back to PyTorch, and so pass.
        return _unusable(name, "it was built from another version", "Install regard again.")
    if family.only_on and library.instruction_set not in family.only_on:
        return _unusable(name, f"PyTorch's serves instead on {library.instruction_set}", "")
    return _tried(name, "native", family)


def _tried(name: str, backend: str, family: Family) -> Check:
    """The call's results on this backend are held to the reference's."""

    def on(backend: str, call: Call) -> list[Tensor]:
        with use_backend(backend), torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(0)
            return call()

    try:
        found, wanted = on(backend, family.call), on("reference", family.definition or family.call)
    except Exception as error:  # Whatever it is, this is the command that reports it.
        return _unusable(name, f"{type(error).__name__}: {error}", _REPORT)
    close = partial(torch.allclose, rtol=_TOLERANCE, atol=_TOLERANCE)
    if not all(close(a, b) for a, b in zip(found, wanted, strict=True)):
        return _unusable(name, "its result differs from the reference", _REPORT)
    return Check(name=name, usable=True, note="", fix="")


def _unusable(name: str, why: str, fix: str) -> Check:
    return Check(name=name, usable=False, note=why, fix=fix)


def _peers() -> Iterator[Check]:
    found = peers.installed()
    for name, suites in peers.PEERS.items():
        if name in found:
            yield Check(name=name, usable=True, note=found[name], fix="")
        else:
            yield _unusable(name, "not installed", f"For bench {suites}: pip install {name}")
    if compiler := shutil.which(os.environ.get("CXX", "c++")):
        yield Check(name="FlexAttention", usable=True, note=f"to compile with {compiler}", fix="")
    else:
        yield _unusable("FlexAttention", "no C++ compiler", "For bench patterns: install g++")


def _devices() -> Iterator[str]:
    yield "cpu"
    for index in range(torch.cuda.device_count()):
        yield f"cuda:{index} ({torch.cuda.get_device_name(index)})"
    if torch.backends.mps.is_available():
        yield "mps"


def _cores() -> int:
    """Those that this process may use. In a container a quota may allow fewer than it sees."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = map(int, _QUOTA.read_text().split())
    except (OSError, ValueError):  # No quota is written as "max".
        return seen
    return min(seen, -(-quota // period))


def _advice(threads: int, cores: int) -> list[str]:
    advice = []
    if threads > cores:
        advice.append(
            f"PyTorch runs {threads} threads, and this process may use only {cores} at once, so "
            f"they wait for each other. Set OMP_NUM_THREADS={cores}."
        )
    elif threads < cores and (name := "OMP_NUM_THREADS") in os.environ:
        advice.append(f"{name} holds PyTorch to {threads} of {cores} cores. Unset it to use more.")
    if shutil.which("nvidia-smi") and torch.version.cuda is None:
        advice.append(
            "NVIDIA's driver is installed, and this PyTorch is built without CUDA. For the GPU, "
            "install another from https://pytorch.org/get-started/locally/."
        )
    return advice
