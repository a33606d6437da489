"""Brightness on the scales that people store it in, as bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from regard.data.pictures.album import Pixels
from regard.errors import RegardError

_OVERSHOOT = 0.1  # Resampling leaves a few values beyond the ends of a scale.
_FEWEST_LEVELS = 16  # With fewer, fractions are more likely standardised values than dark pixels.


def as_bytes(levels: NDArray[Any], name: str) -> Pixels:
    """From 0 to 1, -1 to 1, 0 to 255 or 0 to 65,535: the narrowest scale that holds them all."""
    if levels.dtype == np.uint8:
        return levels
    if levels.dtype.kind not in "buif":
        raise RegardError(f"{name} holds {levels.dtype} values, not pixels. Save numbers.")
    black, white = _scale(levels, name)
    pixels = np.empty(levels.shape, np.uint8)
    for row, each in zip(pixels, levels, strict=True):  # A whole copy in floats may not fit.
        row[...] = np.rint((each.astype(np.float32) - black) * (255 / (white - black))).clip(0, 255)
    return pixels


def _scale(levels: NDArray[Any], name: str) -> tuple[float, float]:
    """The levels of black and of white."""
    low, high = float(levels.min()), float(levels.max())
    if not np.isfinite([low, high]).all():
        raise RegardError(f"{name} holds NaN or infinity. Replace those values.")
    if high <= 1 + _OVERSHOOT and low >= -1 - _OVERSHOOT:
        return (0 if low >= -_OVERSHOOT else -1), 1
    if high >= _FEWEST_LEVELS or levels.dtype.kind != "f" or not (levels % 1).any():
        for white in (255, 65535):
            slack = _OVERSHOOT * high if levels.dtype.kind == "f" else 0
            if low >= -slack and high <= white + slack:
                return 0, white
    raise RegardError(
        f"{name} runs from {low:.3g} to {high:.3g}, so black and white are unknown. Save it from "
        "0 to 1 or from 0 to 255: regard standardises pixels itself."
    )
