"""The image task."""

from typing import final

from regard.data.pictures.album import Collection
from regard.data.pictures.generated import cued_shapes
from regard.tasks.image.labelling import SETTINGS, Labelling
from regard.tasks.image.plan import Plan


@final
class Image(Labelling):
    name = "image"
    own_settings = SETTINGS
    clips = False
    brief = Plan(dim=48, layers=3, steps=600, batch_size=32)
    lesson = (
        "Each generated picture has three shapes in three colours. The class is the shape that has "
        "the colour of the top left corner, so a model must relate two distant places."
    )

    @staticmethod
    def default_models() -> list[str]:
        return ["vit", "vit:axial", "vit:neighbourhood", "cnn", "cnn:squeeze-excite", "linear"]

    @staticmethod
    def generate() -> Collection:
        return cued_shapes()
