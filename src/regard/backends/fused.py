"""Runs a few lines of PyTorch as one small kernel. csrc/fused.h is the other side."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from regard.backends import dispatch
from regard.backends.definition import gradients_of
from regard.backends.native import library
from regard.backends.native.decode_launch import NUMBERS
from regard.backends.native.pages import prefer_huge_pages
from regard.backends.native.registration import define, define_gradient
from regard.backends.native.tensors import ABSENT, is_traced, new_by_token
from regard.core.call import traced_by_functorch

_STALE = "Recurrent layers will be slower: their kernels were built from another version of regard."


class Fused:
    """The operator regard::`name` and its backward, which compute `definition` in float32.

    The arguments are the float tensors `learned`, the other tensors `fixed`, then `settings`, each
    as a schema writes it. `new_results` allocates for them. `numbers` gives the kernel's sizes and
    settings from them, and `layout` is the struct format of those.
    """

    def __init__(
        self,
        name: str,
        definition: Callable[..., Sequence[Tensor]],
        *,
        learned: Sequence[str],
        fixed: Sequence[str] = (),
        settings: Sequence[str] = (),
        results: int,
        new_results: Callable[..., list[Tensor]],
        numbers: Callable[..., Sequence[float]],
        layout: str,
    ) -> None:
        self._definition, self._new_results, self._numbers = definition, new_results, numbers
        self._learned, self._tensors = len(learned), len(learned) + len(fixed)
        self._results = results
        self._job = struct.Struct(f"2q {layout} {4 * (self._tensors + results + self._learned)}q")
        self._kernels = library.passes(name, self._job.size, _STALE)

        arguments = ", ".join([*learned, *fixed, *settings])
        gradients = ", ".join(f"Tensor? gradient{n}" for n in range(results))
        returned = ", ".join(["Tensor"] * results)
        self.operator = define(
            f"{name}({arguments}) -> ({returned})", self._forward, self._fake_forward
        )
        self.backward_operator = define(
            f"{name}_backward({gradients}, {arguments}) -> Tensor[]",
            self._backward,
            self._fake_backward,
        )
        define_gradient(self.operator, self._save, self._differentiate)

        def forward(ctx: Any, *inputs: Any) -> Any:
            self._save(ctx, inputs)
            return self._forward(*inputs)

        # The same rules without torch.library's wrapper, which costs more than a small kernel.
        rules = {"forward": staticmethod(forward), "backward": staticmethod(self._differentiate)}
        self._eager: Any = type(name.title(), (torch.autograd.Function,), rules)

    def takes(self, x: Tensor, *others: Tensor | None) -> bool:
        """Whether the kernel can serve these tensors. Their shapes are the caller's to check."""
        if x.dtype not in NUMBERS or not x.is_cpu or library.MISSING or not self._kernels:
            return False
        for other in others:
            if other is not None and not other.is_cpu:
                return False
        return dispatch.allows_native() and not traced_by_functorch()

    def __call__(self, *inputs: Any) -> Any:
        """The result or results, in the dtype of the first argument."""
        dtype, wide, learns = inputs[0].dtype, list(inputs), False
        for n in range(self._learned):
            if (x := inputs[n]) is not None:
                learns = learns or x.requires_grad
                if x.dtype != torch.float32:
                    wide[n] = x.float()
        if is_traced(inputs[0]):
            found = self.operator(*wide)
        elif learns and torch.is_grad_enabled():
            found = self._eager.apply(*wide)
        else:
            found = self._forward(*wide)
        if dtype == torch.float32:
            return found
        return found.to(dtype) if self._results == 1 else tuple(x.to(dtype) for x in found)

    def run_packed(self, *fields: float) -> bool:
        """Forward, on numbers and tensors that the caller has laid out. False if it did not run."""
        if not self._kernels or not dispatch.allows_native():
            return False
        job = self._job.pack(torch.get_num_threads(), library.PARALLEL_FOR, *fields)
        return bool(self._kernels[library.instruction_set].forward(job))

    def _fake_forward(self, *inputs: Any) -> Any:
        results = self._new_results(*inputs)
        return results[0] if self._results == 1 else tuple(results)

    def _forward(self, *inputs: Any) -> Any:
        results = self._new_results(*inputs)
        prefer_huge_pages(results)
        kernel = self._kernels[library.instruction_set].forward
        self._launch(kernel, inputs, [*results, *[None] * self._learned])
        return results[0] if self._results == 1 else tuple(results)

    def _fake_backward(self, *arguments: Any) -> list[Tensor]:
        learned = arguments[self._results :][: self._learned]
        return [laid_out_as(x) for x in learned if x is not None]

    def _backward(self, *arguments: Any) -> list[Tensor]:
        given, inputs = arguments[: self._results], arguments[self._results :]
        found = [None if x is None else laid_out_as(x) for x in inputs[: self._learned]]
        prefer_huge_pages(found)
        self._launch(self._kernels[library.instruction_set].backward, inputs, [*given, *found])
        return [x for x in found if x is not None]

    def _launch(self, kernel: Any, inputs: Sequence[Any], rest: list[Tensor | None]) -> None:
        fields = [torch.get_num_threads(), library.PARALLEL_FOR, *self._numbers(*inputs)]
        copies = []  # Alive until the kernel has run.
        for x in (*inputs[: self._tensors], *rest):
            if x is None:
                fields += ABSENT
                continue
            rows, strides = x, x.stride()
            if strides[-1] != 1:
                copies.append(rows := x.contiguous())
                strides = rows.stride()
            fields += rows.data_ptr(), *strides[:-1], *ABSENT[len(strides) :]
        if not kernel(self._job.pack(*fields)):
            raise MemoryError(f"{self.operator.name()} could not allocate its working memory.")

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: Any = None) -> None:
        ctx.save_for_backward(*inputs[: self._tensors])
        ctx.settings = inputs[self._tensors :]
        ctx.set_materialize_grads(False)

    def _differentiate(self, ctx: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
        inputs, wanted = (*ctx.saved_tensors, *ctx.settings), ctx.needs_input_grad
        if all(gradient is None for gradient in given):
            return (None,) * len(wanted)
        if torch.is_grad_enabled():  # create_graph=True
            return gradients_of(self._definition, inputs, given, wanted)
        found = iter(self.backward_operator(*given, *inputs))
        gradients = [None if x is None else next(found) for x in inputs[: self._learned]]
        return (*gradients, *[None] * (len(wanted) - self._learned))


def laid_out_as(x: Tensor) -> Tensor:
    """An empty tensor of x's shape, which keeps time ahead of heads in memory if x does."""
    if x.ndim == 4 and x.stride(1) < x.stride(2):
        return new_by_token(x, *x.shape)
    return x.new_empty(*x.shape)
