"""regard's default Transformer, built from torch.nn and from x-transformers."""

import importlib
import warnings
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from regard.models.translation.transformer import TransformerSettings
from regard.position.sinusoidal import Sinusoidal
from regard.studies.bench.cases.training.twins import Named, Twin

_POSITIONS = 1024
_QKV = ("query", "key", "value")


class _Transformer(Twin):
    def __init__(self, s: TransformerSettings, vocabulary: int) -> None:
        assert s.dim and s.layers and s.heads and s.hidden and s.dropout is not None
        super().__init__(vocabulary, s.dim, s.dropout)
        self.dim, self.layers, self.heads, self.hidden = s.dim, s.layers, s.heads, s.hidden
        self.waves: Tensor = Sinusoidal().build(s.dim)(torch.arange(_POSITIONS)).float()

    def _blocks(self, side: str) -> Iterator[tuple[int, str, list[str]]]:
        """Each of our blocks' depth and name, and the names of its attention layers."""
        sites = ["attention", "cross"] if side == "decoder" else ["attention"]
        return ((depth, f"{side}.blocks.{depth}", sites) for depth in range(self.layers))


class TorchTransformer(_Transformer):
    """Time comes first, which saves it copies, and the causal mask comes with its hint.

    `as_it_comes` keeps the dropout that it alone has: of the attention weights, which takes SDPA
    off its fused kernel, and inside the feed-forward net.
    """

    def __init__(self, s: TransformerSettings, vocabulary: int, as_it_comes: bool = False) -> None:
        super().__init__(s, vocabulary)
        sizes = self.dim, self.heads, self.layers, self.layers, self.hidden
        with warnings.catch_warnings():  # Of nested tensors, which serve only inference.
            warnings.simplefilter("ignore", UserWarning)
            self.body = nn.Transformer(*sizes, self.dropout.p, norm_first=True)
        for module in () if as_it_comes else list(self.body.modules()):
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0
            elif isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
                module.dropout.p = 0.0
        self.future = nn.Transformer.generate_square_subsequent_mask(_POSITIONS)

    def forward(self, source: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        padding, time = torch.where(mask, 0.0, -torch.inf), target.shape[1]
        # The target is padded on the right, so the causal mask hides its padding.
        return self.body(
            self._place(source),
            self._place(target),
            tgt_mask=self.future[:time, :time],
            tgt_is_causal=True,
            src_key_padding_mask=padding,
            memory_key_padding_mask=padding,
        ).transpose(0, 1)

    def _place(self, tokens: Tensor) -> Tensor:
        return self.dropout(self.embed(tokens.T) + self.waves[: tokens.shape[1], None])

    def renamed(self, ours: Named) -> Named:
        theirs = {"table": ours["table"]}
        for side in ("encoder", "decoder"):
            modules = {f"body.{side}.norm": f"{side}.norm"}
            for depth, block, sites in self._blocks(side):
                layer = f"body.{side}.layers.{depth}"
                for site, name in zip(sites, ("self_attn", "multihead_attn"), strict=False):
                    modules[f"{layer}.{name}.out_proj"] = f"{block}.{site}.projections.output"
                    for end in ("weight", "bias"):
                        parts = [ours[f"{block}.{site}.projections.{x}.{end}"] for x in _QKV]
                        theirs[f"{layer}.{name}.in_proj_{end}"] = torch.cat(parts)
                for number, site in enumerate([*sites, "feed_forward"], 1):
                    modules[f"{layer}.norm{number}"] = f"{block}.{site}_norm"
                modules[f"{layer}.linear1"] = f"{block}.feed_forward.0"
                modules[f"{layer}.linear2"] = f"{block}.feed_forward.2"
            for end in ("weight", "bias"):
                theirs |= {f"{to}.{end}": ours[f"{name}.{end}"] for to, name in modules.items()}
        return theirs


class XTransformer(_Transformer):
    """Its norms and its attention's projections have no biases, so it has a little less to do."""

    def __init__(self, s: TransformerSettings, vocabulary: int) -> None:
        super().__init__(s, vocabulary)
        library = importlib.import_module("x_transformers")
        options = {
            "dim": self.dim,
            "depth": self.layers,
            "heads": self.heads,
            "attn_dim_head": self.dim // self.heads,
            "attn_flash": True,
            "attn_sublayer_dropout": self.dropout.p,
            "ff_mult": self.hidden / self.dim,
            "ff_custom_activation": nn.ReLU(),
            "ff_sublayer_dropout": self.dropout.p,
            "norm_add_unit_offset": False,
            "verbose": False,
        }
        self.encoder = library.Encoder(**options)
        self.decoder = library.Decoder(**options, cross_attend=True)

    def forward(self, source: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        context = self.encoder(self._place(source), mask=mask)
        return self.decoder(self._place(target), context=context, context_mask=mask)

    def _place(self, tokens: Tensor) -> Tensor:
        return self.dropout(self.embed(tokens) + self.waves[: tokens.shape[1]])

    def renamed(self, ours: Named) -> Named:
        names = {"table": "table"}
        for side in ("encoder", "decoder"):
            names[f"{side}.final_norm.gamma"] = f"{side}.norm.weight"
            for depth, block, sites in self._blocks(side):
                for number, site in enumerate([*sites, "feed_forward"], depth * (len(sites) + 1)):
                    layer = f"{side}.layers.{number}"
                    names[f"{layer}.0.0.gamma"] = f"{block}.{site}_norm.weight"
                    inside = _X_ATTENTION if site in sites else _X_FEED_FORWARD
                    names |= {f"{layer}.1.{to}": f"{block}.{site}.{x}" for to, x in inside.items()}
        return {to: ours[name] for to, name in names.items()}


_X_ATTENTION = {
    f"to_{to}.weight": f"projections.{name}.weight"
    for to, name in zip(("q", "k", "v", "out"), (*_QKV, "output"), strict=True)
}
_X_FEED_FORWARD = {
    f"ff.{to}.{end}": f"{name}.{end}"
    for to, name in (("0.0", "0"), ("2", "2"))
    for end in ("weight", "bias")
}


def transformer_flops(s: TransformerSettings, source: Tensor, target: Tensor) -> float:
    """Of the blocks' forward pass, over sentences of these lengths."""
    assert s.dim and s.layers and s.hidden
    square, feed_forward = s.dim**2, 2 * s.dim * s.hidden
    weights = source * (6 * square + feed_forward) + target * (6 * square + feed_forward)
    pairs = source * source + target * (target + 1) / 2 + source * target
    return 2 * s.layers * float((weights + 2 * s.dim * pairs).sum())
