"""The catalogue: one line for each name that a spec may use."""

from dataclasses import dataclass

from regard.connectivity.roles import Causal, Cross, Full
from regard.connectivity.sliding_window import SlidingWindow
from regard.core.parts import Part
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


@dataclass(frozen=True)
class Entry:
    """A name, its source, and whether it serves causal, cross and cached attention."""

    part: type[Part]
    paper: str
    causal: bool = True
    cross: bool = True
    cached: bool = True

    @property
    def name(self) -> str:
        return self.part.name

    @property
    def axis(self) -> str:
        return self.part.axis


_ENTRIES = (
    Entry(Bahdanau, "Bahdanau et al. 2014"),
    Entry(LuongDot, "Luong et al. 2015"),
    Entry(LuongGeneral, "Luong et al. 2015"),
    Entry(LuongConcat, "Luong et al. 2015"),
    Entry(ParameterFree, "The teaching form of Vaswani et al. 2017"),
    Entry(ScaledDot, "Vaswani et al. 2017"),
    Entry(Cosine, "Graves et al. 2014; Henry et al. 2020"),
    Entry(Causal, "Vaswani et al. 2017", cross=False),
    Entry(Full, "Vaswani et al. 2017", causal=False, cross=False, cached=False),
    Entry(Cross, "Vaswani et al. 2017", causal=False),
    Entry(SlidingWindow, "Child et al. 2019; Beltagy et al. 2020", cross=False),
    Entry(MultiHead, "Vaswani et al. 2017"),
    Entry(Unprojected, "Bahdanau et al. 2014"),
    Entry(NoPosition, "Kazemnejad et al. 2023"),
    Entry(Sinusoidal, "Vaswani et al. 2017"),
    Entry(Learned, "Gehring et al. 2017"),
    Entry(RoPE, "Su et al. 2021", cross=False),
)
CATALOGUE = {entry.name: entry for entry in _ENTRIES}


def mechanisms() -> list[Entry]:
    """Every entry of the catalogue, axis by axis."""
    return list(CATALOGUE.values())
