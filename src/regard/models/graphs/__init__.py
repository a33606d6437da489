"""The architectures for graphs."""

from regard.models.architecture import Architecture
from regard.models.graphs.attending import GraphSettings
from regard.models.graphs.baselines import MeanSettings, MLPSettings

KINDS: tuple[type[Architecture], ...] = (GraphSettings, MeanSettings, MLPSettings)
