"""Making a kernel an operator of PyTorch's, in the namespace `regard`."""

from collections.abc import Callable
from typing import Any

import torch

_library = torch.library.Library("regard", "DEF")


def define(schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    """The operator that calls `run` on the CPU. `fake` only allocates its results."""
    operator = getattr(torch.ops.regard, _library.define(schema)).default
    _library.impl(operator, run, "CPU")
    torch.library.register_fake(operator, fake, lib=_library)
    return operator


def define_gradient(
    operator: Any, save: Callable[..., None], differentiate: Callable[..., Any]
) -> None:
    torch.library.register_autograd(operator, differentiate, setup_context=save, lib=_library)


def replace_on_cpu(name: str, run: Callable[..., Any]) -> None:
    """For an operator that is defined elsewhere, in PyTorch code for any device."""
    _library.impl(name, run, "CPU")
