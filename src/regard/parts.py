"""The typed twins of the names in a spec: `RoPE() + SlidingWindow(256)`."""

from regard.connectivity.roles import Causal, Cross, Full
from regard.connectivity.sliding_window import SlidingWindow
from regard.heads.multi_head import MultiHead
from regard.heads.unprojected import Unprojected
from regard.position.learned import Learned
from regard.position.none import NoPosition
from regard.position.rope import RoPE
from regard.position.sinusoidal import Sinusoidal
from regard.scoring.additive import Bahdanau, LuongConcat
from regard.scoring.cosine import Cosine
from regard.scoring.multiplicative import LuongDot, LuongGeneral
from regard.scoring.parameter_free import ParameterFree
from regard.scoring.scaled_dot import ScaledDot

__all__ = [
    "Bahdanau",
    "Causal",
    "Cosine",
    "Cross",
    "Full",
    "Learned",
    "LuongConcat",
    "LuongDot",
    "LuongGeneral",
    "MultiHead",
    "NoPosition",
    "ParameterFree",
    "RoPE",
    "ScaledDot",
    "Sinusoidal",
    "SlidingWindow",
    "Unprojected",
]
