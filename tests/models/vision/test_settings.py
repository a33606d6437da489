"""What holds for every model of pictures and clips."""

import itertools
import re

import pytest
import torch

import regard
from regard.models.architecture import Scale
from regard.models.names import count_parameters, match_parameters, resolve
from tests.vision import CLASSES, CLIP, PICTURE, network, settings

OF_BOTH = [
    *("vit", "vit(pooling=mean):sinusoidal", "vit:swin", "vit:neighbourhood", "vit:axial"),
    *("vit:rope-nd", "vit:hybrid(linear, axial)", "vit:perceiver + set-pooling(2)"),
    *("cnn", "cnn:squeeze-excite", "cnn:cbam", "cnn(heads=2):non-local + axial", "linear"),
]
OF_CLIPS = ["vit(tubelet=3)", "vit:divided-space-time", "vit:divided-space-time + swin"]
MODELS = [*itertools.product(OF_BOTH, [PICTURE, CLIP]), *((model, CLIP) for model in OF_CLIPS)]
BLIND = [
    *("vit(frame_order=false)", "vit(frame_order=false, pooling=mean):sinusoidal"),
    *("vit(frame_order=false):divided-space-time", "vit(frame_order=false):perceiver"),
    *("cnn(frame_order=false)", "cnn(frame_order=false):squeeze-excite + cbam + non-local"),
]


@pytest.mark.parametrize(("model", "shape"), MODELS, ids=str)
def test_the_name_that_a_run_saves_rebuilds_the_model_without_data(model, shape):
    resolved = settings(model, shape)
    assert resolve(str(resolved), task=resolved.task).sized() == resolved


@pytest.mark.parametrize(("model", "shape"), MODELS, ids=str)
def test_every_weight_learns_and_examples_stay_apart(model, shape):
    built, pixels = network(model, shape), torch.randn(3, *shape)
    logits = built(pixels)
    assert logits.shape == (3, CLASSES)
    torch.testing.assert_close(built(pixels[1:2]), logits[1:2], atol=1e-4, rtol=1e-4)
    logits.square().sum().backward()
    assert all(weight.grad is not None for weight in built.parameters())


@pytest.mark.parametrize("model", BLIND)
def test_a_control_is_blind_to_the_order_of_frames_and_to_nothing_else(model):
    built, clip = network(model, CLIP).double(), torch.randn(1, *CLIP, dtype=torch.float64)
    orders = [clip[:, :, list(order)] for order in itertools.permutations(range(CLIP[1]))]
    logits = built(torch.cat(orders))
    assert (logits - logits[0]).abs().max() < 1e-12
    for changed in (clip.roll(4, -1), clip[:, :, [0, 0, 1]]):  # Whole patches move.
        assert (built(changed) - logits[0]).abs().max() > 1e-6


@pytest.mark.parametrize("model", ["vit", "vit:divided-space-time", "vit:perceiver", "cnn"])
def test_the_other_models_see_the_order_of_frames(model):
    built, clip = network(model, CLIP).double(), torch.randn(1, *CLIP, dtype=torch.float64)
    assert (built(clip) - built(clip.flip(2))).abs().max() > 1e-6


@pytest.mark.parametrize("model", ["vit", "cnn:non-local"])
def test_parameters_can_be_matched(model):
    matched = match_parameters(settings(model), 0, 90_000)
    assert count_parameters(matched, 0) == pytest.approx(90_000, rel=0.06)
    assert matched.build(0)(torch.randn(2, *PICTURE)).shape == (2, CLASSES)


def test_without_data_a_model_has_the_shapes_of_its_paper():
    base = resolve("vit(layers=12, dim=768, heads=12, hidden=3072)", Scale(), "image")
    assert count_parameters(base, 0) == 86_567_656  # ViT-B/16


@pytest.mark.parametrize(
    ("model", "shape", "message"),
    [
        ("vit(outputs=3)", PICTURE, "outputs=3, and the data have 5"),
        ("cnn(inputs=[8, 8])", PICTURE, "inputs is [channels, rows, columns]"),
        ("cnn(inputs=[1, 0, 8])", PICTURE, "each side of inputs"),
        ("vit:cbam", PICTURE, "Use cnn:cbam"),
        ("cnn:perceiver", PICTURE, "Use vit:perceiver"),
        ("vit:divided-space-time", PICTURE, "Use the video task"),
        ("cnn:cbam + cbam", PICTURE, "names cbam twice"),
        ("vit:kimi-delta", PICTURE, "vit is not causal"),
        ("vit(attention=rope):alibi", PICTURE, "two specs"),
        ("cnn:sparsemax", PICTURE, "Write cnn:non-local + sparsemax"),
        ("cnn(layers=5)", PICTURE, "down to one cell"),
        ("cnn(heads=2)", PICTURE, "heads only in its non-local block"),
        ("cnn:non-local + learned", PICTURE, "no embeddings"),
        ("linear:rope", PICTURE, "linear attention is vit:linear"),
        ("vit(frame_order=false):alibi", CLIP, "Leave out alibi"),
        ("vit(frame_order=false):swin", CLIP, "Leave out swin"),
        ("cnn(frame_order=false):non-local + nystrom", CLIP, "Leave out nystrom"),
        ("vit(frame_order=false, tubelet=3)", CLIP, "holds its frames in order"),
    ],
    ids=str,
)
def test_what_cannot_be_honoured_is_refused_with_the_fix(model, shape, message):
    with pytest.raises(regard.RegardError, match=re.escape(message)):
        settings(model, shape)
