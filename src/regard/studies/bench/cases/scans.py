"""The scans of the recurrent layers, beside other code for them and beside softmax attention."""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize, softplus

from regard.backends.dispatch import use_backend
from regard.layers.attend import attend
from regard.layers.scan import scan
from regard.studies.bench.race import Race, Runner, missing
from regard.studies.bench.timing import Contest, Way, runners, take_turn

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

    @property
    def flops(self) -> float:
        """Token by token, the state is written and read, and the delta rule reads it once more."""
        products = 2 if self.beta is None else 3
        return 3 * 2 * products * self.q.numel() * self.v.shape[3]  # Backward takes twice forward.

    def way(self, call: Callable[[], Tensor]) -> Way:
        return Way(lambda _: call(), self.leaves)


@dataclass(frozen=True)
class ScanCase:
    group = "Scans, forward and backward"
    kind: str
    shape: tuple[int, int, int, int]  # [batch, head, time, dim]

    @property
    def name(self) -> str:
        return f"{self.kind} {list(self.shape)}"

    def race(self) -> Race:
        x, peers, skipped = Inputs(self.kind, self.shape), {}, {}
        if self.kind in _IN_TRANSFORMERS:
            model, name = _IN_TRANSFORMERS[self.kind]
            try:
                module = importlib.import_module(f"transformers.models.{model}.modeling_{model}")
                peers = _transformers(x, getattr(module, name))
            except (ImportError, AttributeError) as error:
                skipped["transformers"] = missing(error, "--upgrade transformers")
        peers[_CHUNKED] = x.way(use_backend("tiled")(x.scan))
        contest = Contest(self.name, self.shape, x.way(x.scan), peers)
        *entered, chunked = runners(contest, self.name, backward=True)
        entered.append(replace(chunked, role="aside"))
        for name, way in self._yardsticks(x).items():
            turn = partial(take_turn, way, dout=x.v.detach())
            turn()
            entered.append(Runner(name, turn, "aside", same_work=False))
        return Race(entered, x.flops, skipped=skipped, least_rounds=5)

    def _yardsticks(self, x: Inputs) -> dict[str, Way]:
        if self.kind == "kimi-delta":
            other = Inputs("gated-deltanet", self.shape)
            return {"regard's gated-deltanet": other.way(other.scan)}
        return {_FLASH: _flash(x)} if self.kind == "gated-deltanet" else {}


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
        return {f"transformers, chunks of {n}": x.way(partial(mamba, n)) for n in (64, 256)}
    return {"transformers": x.way(delta)}
