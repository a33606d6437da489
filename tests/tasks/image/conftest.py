import pytest

from tests.pictures import train_on, write_classes


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("colours"))


@pytest.fixture(scope="module")
def image_run(colours, tmp_path_factory):
    """The folder of a tiny ViT that tells red from blue. Read only."""
    return train_on(colours, tmp_path_factory.mktemp("run"), steps=20).folder
