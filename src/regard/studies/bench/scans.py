"""The scans of the recurrent layers, beside other code for them and beside softmax attention."""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize, softplus

from regard.backends.dispatch import use_backend, watch_backends
from regard.layers.attend import attend
from regard.layers.scan import scan
from regard.measurements import Beside, ScanTimed
from regard.studies.bench.timing import Way, difference, in_turns, take_turn

KINDS = ("gated-deltanet", "kimi-delta", "mamba2", "gla")
_FLASH, _CHUNKED = "regard's causal flash", "regard's chunks in PyTorch"
_DELTA, _MAMBA = "torch_chunk_gated_delta_rule", "mamba2_chunk_scan"
_IN_TRANSFORMERS = {"gated-deltanet": ("qwen3_next", _DELTA), "mamba2": ("mamba2", _MAMBA)}


class Inputs:
    """What a new layer of this kind would hand to its scan. Each is a leaf with a gradient."""

    def __init__(self, kind: str, shape: tuple[int, int, int, int]) -> None:
        generator, (_, heads, _, dim) = torch.Generator().manual_seed(0), shape
        normal = partial(torch.randn, generator=generator)
        self.kind = kind
        self.beta: Tensor | None = None
        self.q, self.k, self.v = (normal(shape) for _ in range(3))
        if kind in ("gated-deltanet", "kimi-delta"):
            self.q, self.k = normalize(self.q, dim=-1), normalize(self.k, dim=-1)
            self.beta = normal(shape[:3]).sigmoid()
        # The published initialisation: rates from 1 to 16, and steps from 0.001 to 0.1.
        self.rate = -1 - 15 * torch.rand(heads, generator=generator)
        channels = dim if kind in ("kimi-delta", "gla") else 1
        step = 0.001 * (math.log(100) * torch.rand(heads, 1, channels, generator=generator)).exp()
        noise = normal(*shape[:3], channels)
        if kind == "gla":
            self.gate = logsigmoid(noise) / 16
        elif kind == "mamba2":  # The step, which scales the write as well as the decay.
            self.gate = softplus(noise + step.expm1().log())
        else:
            self.gate = self.rate[:, None, None] * softplus(noise + step.expm1().log())
        self.leaves = [x for x in (self.q, self.k, self.v, self.gate, self.beta) if x is not None]
        for leaf in self.leaves:
            leaf.requires_grad_()

    def scan(self) -> Tensor:
        q, k, v, gate = self.q, self.k, self.v, self.gate
        if self.kind == "mamba2":
            return scan(q, k, v * gate, log_decay=self.rate[:, None, None] * gate, scale=1.0)[0]
        return scan(q, k, v, log_decay=gate, beta=self.beta)[0]

    def way(self, call: Callable[[], Tensor]) -> Way:
        return Way(lambda _: call(), self.leaves)


@dataclass(frozen=True)
class Scans:
    """Forward and backward. All the scans and all their peers take turns with each other."""

    shape: tuple[int, int, int, int]  # [batch, head, time, dim]

    def measure(self, seconds: float) -> list[ScanTimed]:
        dout = torch.randn(self.shape, generator=torch.Generator().manual_seed(1))
        entries = {kind: _Entry(Inputs(kind, self.shape), dout) for kind in KINDS}
        flash = _flash(entries["gla"].inputs)
        ways = [flash, *(way for e in entries.values() for way in (e.ours, *e.peers.values()))]
        rounds = in_turns(partial(take_turn, dout=dout), ways, seconds)
        for entry in entries.values():
            entry.peers[_FLASH] = flash
        entries["kimi-delta"].peers["regard's gated-deltanet"] = entries["gated-deltanet"].ours
        return [entry.timed(dict(zip(ways, rounds, strict=True))) for entry in entries.values()]


class _Entry:
    """A scan, and the other ways to its result, which are checked to reach it."""

    def __init__(self, inputs: Inputs, dout: Tensor) -> None:
        self.inputs, self.ours = inputs, inputs.way(inputs.scan)
        self.peers: dict[str, Way] = {}
        self.skipped: dict[str, str] = {}
        if inputs.kind in _IN_TRANSFORMERS:
            model, name = _IN_TRANSFORMERS[inputs.kind]
            try:
                module = importlib.import_module(f"transformers.models.{model}.modeling_{model}")
                self.peers |= _transformers(inputs, getattr(module, name))
            except (ImportError, AttributeError) as error:
                self.skipped[name] = f"{error}. It needs: pip install --upgrade transformers"
        self.peers[_CHUNKED] = inputs.way(use_backend("tiled")(inputs.scan))
        with watch_backends() as self.backends:
            out = inputs.scan()
        what = f"the {inputs.kind} scan, {list(out.shape)}"
        self.errors = {
            name: difference(out, peer.attend(0.0), inputs.leaves, dout, name, what)
            for name, peer in self.peers.items()
        }

    def timed(self, rounds: dict[Way, list[tuple[float, float]]]) -> ScanTimed:
        def medians(way: Way) -> list[float]:
            return [median(times) for times in zip(*rounds[way], strict=True)]

        forward, both = medians(self.ours)
        beside = [
            Beside(
                peer=name,
                forward=theirs[0],
                forward_backward=theirs[1],
                speedup=theirs[1] / both,
                error=self.errors.get(name),
            )
            for name, theirs in zip(self.peers, map(medians, self.peers.values()), strict=True)
        ]
        return ScanTimed(
            name=self.inputs.kind,
            shape=list(self.inputs.q.shape),
            backend=", ".join(sorted(self.backends)),
            rounds=len(rounds[self.ours]),
            forward=forward,
            forward_backward=both,
            beside=beside,
            skipped=self.skipped,
        )


def _flash(x: Inputs) -> Way:
    return Way(lambda _: attend(x.q, x.k, x.v, "flash", causal=True), [x.q, x.k, x.v])


def _transformers(x: Inputs, function: Callable[..., Any]) -> dict[str, Way]:
    """It puts time before heads. The delta rule turns them back, so views save it a copy."""

    def turned() -> list[Tensor]:
        return [leaf.transpose(1, 2) for leaf in x.leaves]

    def delta() -> Tensor:
        q, k, v, g, beta = turned()
        return function(q, k, v, g=g[..., 0], beta=beta)[0].transpose(1, 2)

    def mamba(chunk: int) -> Tensor:
        q, k, v, step = turned()
        return function(v, step[..., 0], x.rate, k, q, chunk_size=chunk).transpose(1, 2)

    if x.kind == "mamba2":  # Its layers default to 256, which may not suit a CPU.
        return {f"{_MAMBA}, chunks of {n}": x.way(partial(mamba, n)) for n in (64, 256)}
    return {_DELTA: x.way(delta)}
