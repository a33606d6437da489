"""Every entry of the catalogue and every module of regard.nn, behind one way to call them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

import regard
from regard import nn
from tests.catalogue import DIM, ENTRIES, HEADS, Borrower, small
from tests.harness import equal

SIDES = (3, 4)  # Of the squares of real tokens, which every pattern on a grid takes.
# These have no one graph for packed rows, whose lengths set their shapes.
UNPACKS = ("linformer", "nystrom")


@dataclass(frozen=True)
class Case:
    make: Callable
    shape: Callable = lambda side: (side**2, DIM)  # Of one example.
    call: Callable = lambda module, x, **options: module(x, **options)
    options: tuple[str, ...] = ()

    def inputs(self, side, option=None):
        """With an option, each row has four tokens more: of padding, or of another sequence."""
        if option is None:
            return torch.randn(2, *self.shape(side)) / 3, {}
        first = torch.arange(side**2 + 4) < side**2
        first = torch.stack([first, first.flip(0)])
        given = first if option == "key_mask" else first.long()
        return torch.randn(2, side**2 + 4, DIM) / 3, {option: given}

    def outcome(self, module, x, options):
        """The output, and the gradients of the input and of every weight."""
        torch.manual_seed(1)
        leaves = [x.detach().requires_grad_(), *module.parameters()]
        out = self.call(module, leaves[0], **options)
        loss = out.float().sin().sum()
        return [out.detach(), *torch.autograd.grad(loss, leaves, materialize_grads=True)]

    def check_compiled(self, side_and_options, backend):
        torch.compiler.reset()
        module = self.make()
        compiled = torch.compile(module, fullgraph=True, backend=backend)
        for side, option in side_and_options:
            inputs = self.inputs(side, option)
            equal(self.outcome(compiled, *inputs), self.outcome(module, *inputs))


def _of_entry(name):
    kind = Borrower if name == "cross-layer" else regard.Attention
    make = partial(kind, small(name), DIM, HEADS, causal=ENTRIES[name].causal)
    if ENTRIES[name].part().uses != "cross":
        return Case(make, options=("key_mask", "segments"))
    return Case(make, call=lambda layer, x, **o: layer(x[:, 4:7], x, **o), options=("key_mask",))


def _as_torch(module, x, key_mask=None):
    return module(x, x, x, None if key_mask is None else ~key_mask)[0]


def _picture(side):
    return 8, side, side


_PADDED = {"options": ("key_mask",)}
MODULES = {
    "CBAM": Case(partial(nn.CBAM, 8, 2, 3), _picture),
    "DividedSpaceTime": Case(
        partial(nn.DividedSpaceTime, DIM, HEADS, (2, 2, 2)), lambda _: (9, DIM)
    ),
    "InducedSetBlock": Case(partial(nn.InducedSetBlock, DIM, HEADS, 3), **_PADDED),
    "MultiheadAttention": Case(
        partial(nn.MultiheadAttention, DIM, HEADS, batch_first=True), call=_as_torch, **_PADDED
    ),
    "NonLocal": Case(partial(nn.NonLocal, 8), _picture),
    "PatchEmbedding": Case(partial(nn.PatchEmbedding, 8, DIM, (4, 4), 2), lambda _: _picture(4)),
    "Perceiver": Case(partial(nn.Perceiver, DIM, HEADS, 3), **_PADDED),
    "SeriesPatches": Case(partial(nn.SeriesPatches, 4, 2), call=lambda module, x: module(x)[0]),
    "SetPooling": Case(partial(nn.SetPooling, DIM, HEADS), **_PADDED),
    "SqueezeExcite": Case(partial(nn.SqueezeExcite, 8, 2), _picture),
}
CASES = {name: _of_entry(name) for name in ENTRIES} | MODULES
