import pytest
import torch

from regard.models.vision.views import Units, views
from tests.vision import CLIP, PICTURE, network

PATCHES, IN_CLIP = (6, 10), (3, 4, 6)


def seen(model, shape=PICTURE):
    built, pixels = network(model, shape), torch.randn(shape)
    logits, found = views(built, pixels)
    torch.testing.assert_close(logits, built(pixels[None])[0], atol=1e-4, rtol=1e-4)
    for view in found:
        assert view.weights.shape[1:] == (len(view.queries), len(view.keys))
        assert view.gate or torch.allclose(view.weights.sum(2), torch.tensor(1.0))
    return {view.name: view for view in found}


@pytest.mark.parametrize("model", ["cnn", "linear"])
def test_a_baseline_has_nothing_to_show(model):
    assert seen(model) == {}


def test_the_class_token_comes_before_the_patches():
    found = seen("vit")
    assert list(found) == ["layer 1", "layer 2"]
    assert found["layer 2"].queries == found["layer 2"].keys == Units(("class",), PATCHES)


def test_cells_lie_where_their_pixels_do():
    built, pixels = network("vit"), torch.zeros(PICTURE)
    plain = views(built, pixels)[1][0].weights
    pixels[:, 4:6, 14:16] = 1
    (row,) = (views(built, pixels)[1][0].weights / plain).log()[:1, 0, 1:]
    changed = (row - row.median()).abs().view(PATCHES) > 1e-4
    assert changed.nonzero().tolist() == [[2, 7]]


def test_latents_read_the_patches_and_seeds_the_latents():
    found = seen("vit:perceiver(2) + set-pooling")
    latents = Units(("latent 1", "latent 2"))
    assert [(name, view.queries, view.keys) for name, view in found.items()] == [
        ("reading", latents, Units(grid=PATCHES)),
        ("layer 1", latents, latents),
        ("layer 2", latents, latents),
        ("pooling", Units(("seed 1",)), latents),
    ]


@pytest.mark.parametrize("pooling", ["class", "mean"])
def test_divided_weights_reproduce_each_layers_update_of_the_whole_clip(pooling):
    built, pixels = network(f"vit(pooling={pooling}):divided-space-time", CLIP), torch.randn(CLIP)
    block, first, given = built.encoder.blocks[0], int(pooling == "class"), {}
    for name in ("time", "space"):
        getattr(block, name).register_forward_hook(
            lambda _, inputs, output, name=name: given.update({name: (inputs[0], output)})
        )
    time, space, *_ = views(built, pixels)[1]
    assert (time.keys, space.keys) == (Units(grid=IN_CLIP), Units(("class",) * first, IN_CLIP))

    def of_tracks(x):
        return x.transpose(0, 1).flatten(0, 1)

    def of_frames(x):
        return torch.cat([x[:, :first].mean(0), x[:, first:].flatten(0, 1)])

    for view, name, whole in ((time, "time", of_tracks), (space, "space", of_frames)):
        x, expected = map(whole, given[name])
        projections = getattr(block, name).projections
        values = projections.value(x).unflatten(1, (4, -1)).transpose(0, 1)
        found = projections.merge((view.weights @ values)[None])[0]
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_gates_lie_on_channels_and_on_each_stages_cells():
    found = seen("cnn:cbam + non-local")
    assert [(name, len(view.keys.named), view.keys.grid) for name, view in found.items()] == [
        ("stage 1, channels", 16, None),
        ("stage 1, space", 0, (6, 10)),
        ("stage 2, channels", 16, None),
        ("stage 2, space", 0, (3, 5)),
        ("stage 2, non-local", 0, (3, 5)),
        ("stage 3, channels", 32, None),
        ("stage 3, space", 0, (2, 3)),
    ]
    assert all(view.gate != name.endswith("non-local") for name, view in found.items())


def test_cbam_gates_each_frame_of_a_clip_and_squeeze_excite_all_at_once():
    found = seen("cnn:cbam", CLIP)
    assert found["stage 1, channels"].queries == Units.numbered("frame", 3)
    assert found["stage 2, space"].keys == Units(grid=(2, 2, 3))
    assert seen("cnn:squeeze-excite", CLIP)["stage 1, channels"].queries == Units(("gate",))
