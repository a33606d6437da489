"""The device that a command's models run on, and their precision outside a training step."""

import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Self, get_args

import torch

from regard.core.arguments import check_choice
from regard.core.host import CPU
from regard.errors import RegardError
from regard.training.precision import Precision, products_in

DeviceName = str | torch.device | None  # None is "auto".


def choose_device(name: DeviceName, int8: bool = False) -> torch.device:
    """From "auto", "cpu", "cuda" or "cuda:N". "auto" takes a GPU if there is one."""
    name = "auto" if name is None else name
    if not (found := re.fullmatch(r"auto|cpu|cuda(?::([0-9]{1,9}))?", str(name))):
        raise RegardError(f"device takes auto, cpu, cuda or cuda:N, not {name!r:.60}.")
    if int8:
        if found[0].startswith("cuda"):
            raise RegardError(f"--int8 is for a CPU, and the device is {name}. Give only one.")
        return CPU
    count = torch.cuda.device_count() if found[0] != "cpu" and torch.cuda.is_available() else 0
    if not count and found[0] in ("auto", "cpu"):
        return CPU
    if not count:
        built = torch.backends.cuda.is_built()
        cause = "PyTorch finds no GPU" if built else "this PyTorch was built without CUDA"
        cure = "check the driver with nvidia-smi" if built else "install a build that has it"
        raise RegardError(f"Cannot run on {name}: {cause}. Use --device cpu, or {cure}.")
    index = torch.cuda.current_device() if found[1] is None else int(found[1])
    if index >= count:
        known = ", ".join(f"cuda:{n}" for n in range(count))
        raise RegardError(f"There is no {name}. Choose from {known}.")
    return torch.device("cuda", index)


@dataclass(frozen=True)
class Placement:
    device: torch.device = CPU
    precision: Precision = "auto"

    @classmethod
    def for_use(cls, device: DeviceName, precision: Precision | None, int8: bool = False) -> Self:
        """For work that trains nothing."""
        check_choice("A model's run", get_args(Precision), precision=precision)
        chosen = cls(choose_device(device, int8), precision or "auto")
        if precision == "bfloat16" and chosen.device == CPU:
            raise RegardError(
                "On a CPU only training takes bfloat16. Leave out --precision, or use a GPU."
            )
        return chosen

    def autocast(self) -> AbstractContextManager[Any]:
        """For weights that do not change meanwhile, since it keeps their narrow copies."""
        return nullcontext() if self.device == CPU else products_in(self.precision, self.device)
