"""One call of pairwise attention, as backends receive it."""

from dataclasses import dataclass

from torch import Tensor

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

    def allowed(self) -> Tensor | None:
        return self.sight.allowed(self.q.shape[2], self.k.shape[2], self.q.device)
