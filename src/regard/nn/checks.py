"""Checks of what the modules are given."""

from torch import Tensor, nn

from regard.errors import RegardError
from regard.layers import checks


def zero_padding(module: nn.Module, x: Tensor, dim: int, key_mask: Tensor | None) -> Tensor:
    """x, checked, with zeros for its padding. A NaN there would reach the weights' gradients."""
    checks.check_sequence("x", x, dim)
    checks.check_like_weights(module, x=x)
    checks.check_key_mask(key_mask, x, "x")
    return x if key_mask is None else x.where(key_mask[..., None], 0)


def check_features(owner: str, x: Tensor, channels: int, clips: bool = True) -> None:
    if x.ndim not in ((4, 5) if clips else (4,)) or x.shape[1] != channels:
        wanted = f"[batch, {channels}, {'(frame,) ' if clips else ''}row, column]"
        raise RegardError(f"{owner} takes {wanted}, but the input is {list(x.shape)}.")
