"""PyTorch's multi-head attention, on regard's kernels."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad
from torch.nn.modules.linear import NonDynamicallyQuantizableLinear

from regard.core.arguments import check_count, check_fraction
from regard.core.call import Call
from regard.core.dropout import Dropout
from regard.core.forms import Dot
from regard.core.sight import Sight
from regard.core.stages import Mixed
from regard.errors import RegardError
from regard.heads.split import head_width, merge_heads, split_heads
from regard.layers import checks
from regard.layers.record import report
from regard.mixers.pairwise import answer
from regard.nn import masks


class MultiheadAttention(nn.MultiheadAttention):
    """`torch.nn.MultiheadAttention`, with its arguments, initialisation and state dict.

    As there, and unlike the rest of regard, True in a mask means "blocked". A query with no key
    gets zeros from every head, and `is_causal` needs no mask beside it.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        owner = "MultiheadAttention"
        check_count(owner, embed_dim=embed_dim, num_heads=num_heads, kdim=kdim, vdim=vdim)
        check_fraction(owner, dropout=dropout)
        head_width(embed_dim, num_heads)
        options = dropout, bias, add_bias_kv, add_zero_attn, kdim, vdim, batch_first
        super().__init__(embed_dim, num_heads, *options, device, dtype)
        self.out_proj.__class__ = _Output  # A new module would draw other weights than PyTorch's.
        self.register_forward_pre_hook(_stay_unfused)

    def reset_parameters(self) -> None:
        self._reset_parameters()

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, and the weights that were applied if `need_weights`."""
        if query.is_nested or key.is_nested or value.is_nested:
            unmasked = key_padding_mask is None and attn_mask is None
            self._check_nested(query, alone=query is key is value and unmasked)
            out, weights = self._forward_nested(query, need_weights, is_causal)
        else:
            self._check_shapes(query, key, value)
            checks.check_like_weights(self, query=query, key=key, value=value)
            if query.ndim == 2 and key_padding_mask is not None:
                key_padding_mask = key_padding_mask[None]
            q, k, v = (self._batch_leading(x) for x in self._project(query, key, value))
            mixed = self._mix(q, k, v, key_padding_mask, attn_mask, is_causal)
            out, weights = merge_heads(mixed.out), mixed.weights() if need_weights else None
            if query.ndim == 2:
                out, weights = out[0], None if weights is None else weights[0]
            elif not self.batch_first:
                out = out.transpose(0, 1).contiguous()
            out = self._project_out(out)
        return out, weights.mean(-3) if weights is not None and average_attn_weights else weights

    def _forward_nested(
        self, nested: Tensor, need_weights: bool, is_causal: bool
    ) -> tuple[Tensor, Tensor | None]:
        """To evaluate a padded batch, `nn.TransformerEncoder` hands its layers a nested tensor."""
        lengths = [len(sequence) for sequence in nested.unbind()]
        x = nested.to_padded_tensor(0.0)
        self._check_shapes(x, x, x)
        padding = (torch.arange(x.shape[1]) >= torch.tensor(lengths)[:, None]).to(x.device)
        q, k, v = self._project(x, x, x)
        mixed = self._mix(q, k, v, padding, None, is_causal)
        out = self._project_out(merge_heads(mixed.out))
        out = torch.nested.as_nested_tensor([row[:n] for row, n in zip(out, lengths, strict=True)])
        if not need_weights:
            return out, None
        return out, mixed.weights().masked_fill(padding[:, None, :, None], 0)

    def _project(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, ...]:
        joined, bias = self.in_proj_weight, self.in_proj_bias
        if joined is not None and query is key and key is value:
            return linear(query, joined, bias).chunk(3, dim=-1)
        apart = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        weights = apart if joined is None else joined.chunk(3)
        biases = (None, None, None) if bias is None else bias.chunk(3)
        return tuple(map(linear, (query, key, value), weights, biases))

    def _project_out(self, x: Tensor) -> Tensor:
        return linear(x, self.out_proj.weight, self.out_proj.bias)

    def _batch_leading(self, x: Tensor) -> Tensor:
        if x.ndim == 2:
            return x[None]
        return x if self.batch_first else x.transpose(0, 1)

    def _mix(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        key_padding_mask: Tensor | None,
        attn_mask: Tensor | None,
        is_causal: bool,
    ) -> Mixed:
        """From projections, [batch, time, dim]."""
        given = k.shape[1]
        if self.bias_k is not None and self.bias_v is not None:
            k, v = _append(k, self.bias_k), _append(v, self.bias_v)
        if self.add_zero_attn:
            k, v = pad(k, (0, 0, 0, 1)), pad(v, (0, 0, 0, 1))
        added = k.shape[1] - given
        q, k, v = (split_heads(x, self.num_heads) for x in (q, k, v))
        call = Call(*checks.one_dtype(q, k, v), Dot(self.head_dim**-0.5), Sight())
        call = masks.restricted(call, key_padding_mask, attn_mask, is_causal, added)
        mixed = answer(replace(call, dropout=Dropout.draw(self.dropout if self.training else 0.0)))
        report(self, mixed)
        return mixed

    def _check_shapes(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        shapes = [list(x.shape) for x in (query, key, value)]
        widths, batch = [self.embed_dim, self.kdim, self.vdim], 0 if self.batch_first else 1
        if query.ndim not in (2, 3) or not query.ndim == key.ndim == value.ndim:
            axes = "batch, time" if self.batch_first else "time, batch"
            problem = f"all must be [{axes}, dim], or all [time, dim]"
        elif [shape[-1] for shape in shapes] != widths:
            problem = f"their widths must be embed_dim, kdim and vdim, which are {widths}"
        elif key.shape[:-1] != value.shape[:-1]:
            problem = "key and value must agree in batch and time"
        elif query.ndim == 3 and query.shape[batch] != key.shape[batch]:
            problem = f"with batch_first={self.batch_first}, they must agree in axis {batch}"
        else:
            return
        raise RegardError(f"query, key and value have shapes {shapes}: {problem}.")

    def _check_nested(self, query: Tensor, alone: bool) -> None:
        if not (alone and self.batch_first and query.layout == torch.strided):
            raise RegardError(
                "MultiheadAttention takes a nested tensor only in the strided layout, for "
                "self-attention with batch_first=True and no mask. Pad it, and pass "
                "key_padding_mask."
            )


class _Output(NonDynamicallyQuantizableLinear):
    """Its bias starts at 0 even if it is reset after its parent."""

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.bias is not None:
            nn.init.zeros_(self.bias)


def _append(x: Tensor, last: Tensor) -> Tensor:
    return torch.cat([x, last.to(x.dtype).expand(len(x), 1, -1)], dim=1)


def _stay_unfused(module: nn.Module, arguments: tuple[object, ...]) -> None:
    """In evaluation, `nn.TransformerEncoderLayer` runs its attention's weights through a kernel of
    its own, and never calls `forward`, unless one of its modules has a hook. This is that hook.
    """
