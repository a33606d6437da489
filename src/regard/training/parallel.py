"""A model on several ranks: whole on each, with DDP, or sharded among them, with FSDP2."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, final

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from regard.training.loss import Loss
from regard.training.passes import LossOf, Passes, Spread, repeated_blocks
from regard.training.shards import is_sharded


def spread_out(model: nn.Module, spread: Spread, device: torch.device) -> Passes:
    """Moves the model to the device. If it is sharded, no device ever holds all of it."""
    if spread.ranks.size == 1 or next(model.parameters(), None) is None:
        return Passes(model.to(device), spread)
    return (_Sharded if spread.shard else _Replicated)(model, spread, device)


class _Objective(nn.Module):
    """DDP and FSDP watch one `forward`, and an objective uses any method or weight of a model.

    The batch comes inside a function, since they would move it to the GPU, and objectives read
    parts of it on the host.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, work: Callable[[], Loss]) -> tuple[Tensor, Tensor, int]:
        loss = work()
        return loss.objective, loss.plain, loss.count


class _Parallel(Passes):
    _wrapped: Any

    def mean_loss(self, loss_of: LossOf, batches: Iterable[Any]) -> float | None:
        self._share_buffers()
        return super().mean_loss(loss_of, batches)

    def _share_buffers(self) -> None:
        """Rank 0's are the ones that are saved, such as batch norm's running statistics."""
        for buffer in self.model.buffers():
            buffer.copy_(self.ranks.broadcast(buffer.contiguous()))

    def _loss(self, loss_of: LossOf, batch: Any) -> Loss:
        return Loss(*self._wrapped(partial(loss_of, self.model, batch)))


@final
class _Replicated(_Parallel):
    def __init__(self, model: nn.Module, spread: Spread, device: torch.device) -> None:
        super().__init__(model.to(device), spread)
        objective = _Objective(model)
        if device.type == "cpu":  # DDP warns if every weight is used, and a GPU waits if not.
            objective.unused = nn.Parameter(torch.zeros(1))
        # This also fixes the order of DDP's sums, which a resumed run must repeat.
        self._wrapped = DistributedDataParallel(
            objective, process_group=self.ranks.group(device.type), find_unused_parameters=True
        )

    def _pass(self, last: bool) -> AbstractContextManager[Any]:
        return nullcontext() if last else self._wrapped.no_sync()

    def _loss(self, loss_of: LossOf, batch: Any) -> Loss:
        if not torch.is_grad_enabled():
            return loss_of(self.model, batch)
        return super()._loss(loss_of, batch)


@final
class _Sharded(_Parallel):
    """Each block is gathered while it runs, and the other weights for the whole of a pass.

    What is gathered is a plain tensor, so the CPU kernels take it.
    """

    def __init__(self, model: nn.Module, spread: Spread, device: torch.device) -> None:
        from torch.distributed.device_mesh import DeviceMesh
        from torch.distributed.fsdp import fully_shard

        super().__init__(model, spread)
        mesh = DeviceMesh.from_group(self.ranks.group(device.type), device.type)
        self._wrapped = _Objective(model)
        # Each weight by its module and name, since FSDP swaps the tensors there.
        self._places = list(_weights_in(model))
        self._watched: dict[tuple[nn.Module, str], Tensor] = {}
        self._used: set[tuple[nn.Module, str]] = set()
        for unit in (*repeated_blocks(model), self._wrapped):
            fully_shard(unit, mesh=mesh)
            unit.register_forward_pre_hook(self._watch)
            # Or else autocast would keep a narrow copy of every block's weights.
            unit.register_forward_hook(lambda *_: torch.clear_autocast_cache())
        # An objective may take a gradient midway, as adversarial training does, and then go on.
        self._wrapped.set_reshard_after_backward(False, recurse=False)
        if hasattr(self._wrapped, "set_reduce_scatter_unused_params"):
            self._wrapped.set_reduce_scatter_unused_params(True)
        self._share_buffers()

    def mean_loss(self, loss_of: LossOf, batches: Iterable[Any]) -> float | None:
        with self._pass(last=True):
            return super().mean_loss(loss_of, batches)

    @contextmanager
    def _pass(self, last: bool) -> Iterator[None]:
        yield
        if last:
            self._wrapped.reshard()

    def _watch(self, unit: nn.Module, _: object) -> None:
        for place, weight in _weights_in(unit).items():
            if not is_sharded(weight) and self._watched.get(place) is not weight:
                self._watched[place] = weight
                weight.register_post_accumulate_grad_hook(partial(_note, self._used, place))

    def _gradients(self) -> list[Tensor]:
        """A weight that no rank used gets none, as in one process, so it does not decay."""
        own = torch.tensor([place in self._used for place in self._places], dtype=torch.long)
        self._used.clear()
        for (module, name), users in zip(
            self._places, self.ranks.add_up(own).tolist(), strict=True
        ):
            if not users:
                module.get_parameter(name).grad = None
        return super()._gradients()


def _weights_in(unit: nn.Module) -> dict[tuple[nn.Module, str], Tensor]:
    named = ((m, *pair) for m in unit.modules() for pair in m.named_parameters(recurse=False))
    return {(module, name): weight for module, name, weight in named if weight.requires_grad}


def _note(used: set[Any], place: object, weight: Tensor) -> None:
    if weight.grad is not None:
        used.add(place)
