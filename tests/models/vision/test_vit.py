import re

import pytest
import torch

import regard
from regard.catalog.specs import as_spec
from regard.layers.attention import Attention
from regard.models.swap import swapped
from tests.vision import CLIP, PICTURE, network, settings

OF_ENCODERS = [
    *("linear", "performer", "nystrom(4)", "linformer", "lsh", "probsparse", "sparsemax"),
    *("bahdanau", "parameter-free", "differential", "latent", "cross-layer", "top-k(3)"),
]


@pytest.mark.parametrize("spec", OF_ENCODERS)
def test_each_layer_has_the_mechanism_that_is_named(spec):
    built = network(f"vit:{spec}")
    layers = [module for module in built.modules() if isinstance(module, Attention)]
    assert len(layers) == 2
    for layer in layers:
        assert spec.partition("(")[0] in [part.name for part in layer.mechanism.parts]
    assert built(torch.randn(2, *PICTURE)).isfinite().all()


@pytest.mark.parametrize(
    ("shape", "grid"),
    [
        ((1, 8, 8), (8, 8)),
        ((1, 28, 28), (7, 7)),
        ((3, 32, 32), (8, 8)),
        ((3, 48, 64), (6, 8)),
        ((3, 224, 224), (14, 14)),
        ((3, 6, 32, 32), (6, 4, 4)),
    ],
)
def test_the_patch_follows_from_the_size(shape, grid):
    assert settings("vit", shape).grid == grid


def test_the_patch_is_a_setting_or_a_part():
    assert settings("vit:vit(patch=4)") == settings("vit(patch=4)") != settings("vit")


@pytest.mark.parametrize("spec", ["swin", "neighbourhood", "axial"])
@pytest.mark.parametrize("shape", [(1, 28, 28), (1, 3, 16, 16)], ids=str)
def test_a_grid_pattern_prunes_a_small_grid_by_default(spec, shape):
    built = network(f"vit:{spec}", shape)
    with regard.record(built) as maps:
        built(torch.randn(1, *shape))
    assert len(maps) == 2
    assert all((weights > 0).float().mean() < 0.6 for weights in maps.values())


@pytest.mark.parametrize(
    ("model", "seen"), [("vit:none", False), ("vit", True), ("vit:rope-nd", True)]
)
def test_only_positions_tell_where_a_patch_is(model, seen):
    built, pixels = network(model), torch.randn(1, *PICTURE)
    moved = pixels.roll(4, -1)
    assert torch.allclose(built(pixels), built(moved), atol=1e-5) != seen


def test_a_new_table_has_neighbours_alike():
    table = settings("vit(pooling=mean)", (1, 28, 28)).build(0).position.weight.detach()
    distances = (table - table[24]).norm(dim=1).view(7, 7)
    assert distances[3, 4] < distances[4, 4] > distances[4, 3]
    assert torch.pdist(table).min() > 1


@pytest.mark.parametrize(
    ("model", "spec"),
    [
        ("vit(pooling=mean)", "neighbourhood(3)"),
        ("vit:divided-space-time", "sparsemax"),
        ("vit:perceiver", "top-k(2)"),
        ("cnn:cbam + non-local", "sparsemax"),
    ],
)
def test_trained_weights_take_another_mechanism(model, spec):
    before, clip = network(model, CLIP), torch.randn(1, *CLIP)
    after = swapped(settings(model, CLIP), as_spec(spec)).build(0).eval()
    after.load_state_dict(before.state_dict())
    assert not torch.allclose(before(clip), after(clip), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "shape", "message"),
    [
        ("vit(patch=5)", PICTURE, "--size 10x20, or set vit(patch=...) to one of: 1, 2, 4."),
        ("vit", (1, 29, 31), "--size 28x32"),
        ("vit(patch=2):vit(4)", PICTURE, "Drop one"),
        ("vit(tubelet=2)", CLIP, "divides 3"),
        ("vit(pooling=class):swin", PICTURE, "pooling=mean"),
        ("vit(pooling=class):perceiver", PICTURE, "pooling=mean"),
        ("vit(pooling=mean):set-pooling", PICTURE, "only one of them"),
        ("vit:learned(9)", PICTURE, "has 61 positions"),
        ("vit:axial(grid=[10, 6])", PICTURE, "grid of 6 x 10"),
        ("vit:perceiver + swin", PICTURE, "cannot take swin"),
        ("vit:perceiver + rope", PICTURE, "cannot take rope"),
        ("vit(activation=relu):perceiver", PICTURE, "blocks of its own"),
        ("vit:perceiver + divided-space-time", CLIP, "cannot combine"),
        ("vit:divided-space-time + cross-layer", CLIP, "lend no keys"),
        ("vit(heads=5)", PICTURE, "heads"),
    ],
    ids=str,
)
def test_what_does_not_fit_is_refused_with_the_fix(model, shape, message):
    with pytest.raises(regard.RegardError, match=re.escape(message)):
        settings(model, shape)
