"""One call of pairwise attention, as backends receive it."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.autograd import forward_ad

from regard.core.dropout import Dropout
from regard.core.forms import Form
from regard.core.sight import Sight


@dataclass(frozen=True)
class Call:
    """dropout(softmax(score(q, k) + bias over the keys in sight)) @ v"""

    q: Tensor  # [batch, head, query, dim]
    k: Tensor  # [batch, kv_head, key, dim]
    v: Tensor  # [batch, kv_head, key, value_dim]
    score: Form
    sight: Sight
    bias: Tensor | None = None  # Four axes that broadcast to [batch, head, query, key].
    dropout: Dropout | None = None

    def needs_plain_autograd(self) -> bool:
        """Whether torch.func or forward-mode differentiation is tracing the call.

        A fused kernel has only a backward rule, and PyTorch would give it a tangent of zero.
        """
        return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0

    def allowed(self) -> Tensor | None:
        return self.sight.allowed(self.q.shape[2], self.k.shape[2], self.q.device)
