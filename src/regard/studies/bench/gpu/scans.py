"""`regard.scan` beside fla's functions, on tensors that lie as those want them."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from regard.backends.scans.fla import operations
from regard.layers.scan import scan
from regard.studies.bench.cases.scans import Inputs
from regard.studies.bench.timing import Contest, Way

_PEERS = {
    "gated-deltanet": ["chunk_gated_delta_rule"],
    "kimi-delta": ["chunk_kda"],
    "mamba2": ["chunk_simple_gla", "fused_chunk_simple_gla", "chunk_gla"],
    "gla": ["chunk_gla"],
}


@dataclass(frozen=True)
class Recurrence:
    kind: str
    shape: tuple[int, int, int, int]  # [batch, head, time, dim]

    def contest(self, device: torch.device) -> Contest:
        def by_time(x: Tensor, dtype: torch.dtype) -> Tensor:
            return x.detach().to(device, dtype).transpose(1, 2).contiguous().requires_grad_()

        x = Inputs(self.kind, self.shape)
        log_decay = x.rate[:, None, None] * x.gate if self.kind == "mamba2" else x.gate
        given = {name: by_time(getattr(x, name), torch.bfloat16) for name in "qkv"}
        given["g"] = by_time(log_decay.squeeze(3), torch.float32)
        if x.beta is not None:
            given["beta"] = by_time(x.beta, torch.float32)

        def ours(rate: float) -> Tensor:
            q, k, v, g, *beta = (each.transpose(1, 2) for each in given.values())
            return scan(q, k, v, log_decay=g, beta=beta[0] if beta else None)[0]

        def theirs(name: str, rate: float) -> Tensor:
            g = given["g"]
            if name == "chunk_gla" and g.ndim == 3:
                g = g[..., None].expand_as(given["k"])
            return operations(name)(**given | {"g": g}, output_final_state=True)[0].transpose(1, 2)

        leaves = list(given.values())
        peers = {f"fla, {name}": Way(partial(theirs, name), leaves) for name in _PEERS[self.kind]}
        return Contest(f"{self.kind} scan", self.shape, Way(ours, leaves), peers)
