"""The image task."""

from typing import final

from regard.data.pictures.album import Collection
from regard.data.pictures.generated import cued_shapes
from regard.tasks.image.labelling import SETTINGS, Labelling


@final
class Image(Labelling):
    name = "image"
    own_settings = SETTINGS
    clips = False
    lesson = (
        "Each generated picture has four shapes in four colours, and a dot in its corner. The "
        "class is the shape of the dot's colour, so a model must relate two distant places."
    )

    @staticmethod
    def default_models() -> list[str]:
        return ["vit", "vit:neighbourhood(3)", "cnn", "cnn:squeeze-excite", "linear"]

    @staticmethod
    def generate() -> Collection:
        return cued_shapes()
