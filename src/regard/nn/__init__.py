"""Modules for images, clips, series and sets, and a replacement for torch's attention."""

from regard.nn.cbam import CBAM
from regard.nn.divided_space_time import DividedSpaceTime
from regard.nn.gates import record_gates
from regard.nn.multihead import MultiheadAttention
from regard.nn.non_local import NonLocal
from regard.nn.patches import PatchEmbedding
from regard.nn.perceiver import Perceiver
from regard.nn.series import SeriesPatches
from regard.nn.sets import InducedSetBlock, SetPooling
from regard.nn.squeeze_excite import SqueezeExcite

__all__ = [
    "CBAM",
    "DividedSpaceTime",
    "InducedSetBlock",
    "MultiheadAttention",
    "NonLocal",
    "PatchEmbedding",
    "Perceiver",
    "SeriesPatches",
    "SetPooling",
    "SqueezeExcite",
    "record_gates",
]
