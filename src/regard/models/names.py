"""From `architecture[(settings)][:spec]` to resolved settings."""

import bisect

import torch

from regard.catalog.entries import CATALOGUE
from regard.catalog.specs import bind, build_spec
from regard.catalog.syntax import parse_model
from regard.errors import RegardError, unknown
from regard.models.architecture import Architecture, Scale
from regard.models.recurrent import GRUSettings, LSTMSettings, RNNSettings
from regard.models.transformer import TransformerSettings

ARCHITECTURES: dict[str, type[Architecture]] = {
    kind.name: kind for kind in (RNNSettings, GRUSettings, LSTMSettings, TransformerSettings)
}


def resolve(model: str, scale: Scale | None = None) -> Architecture:
    term, spec = parse_model(model)
    if term.name in CATALOGUE:
        raise RegardError(
            f"{term.name} is a mechanism, and a model needs an architecture too: "
            f"try transformer:{term.name} or gru:{term.name}."
        )
    if term.name not in ARCHITECTURES:
        raise unknown("architecture", term.name, ARCHITECTURES)
    kind = ARCHITECTURES[term.name]
    return kind(**bind(term, kind)).resolve(build_spec(spec) if spec else None, scale or Scale())


def count_parameters(architecture: Architecture, vocabulary: int) -> int:
    """Counts without allocating."""
    with torch.device("meta"):
        return sum(weight.numel() for weight in architecture.build(vocabulary).parameters())


def match_parameters(architecture: Architecture, vocabulary: int, wanted: int) -> Architecture:
    """The model at the width that brings it nearest to `wanted` parameters."""
    widths = architecture.widths()
    above = bisect.bisect_left(widths, wanted, key=lambda a: count_parameters(a, vocabulary))
    nearest = [architecture, *widths[max(above - 1, 0) : above + 1]]
    return min(nearest, key=lambda a: abs(count_parameters(a, vocabulary) - wanted))
