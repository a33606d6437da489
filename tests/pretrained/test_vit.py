"""ViT against transformers: its preprocessing, its logits and its attention weights."""

import json
import re

import numpy as np
import pytest
import torch
import transformers
from matplotlib.cbook import get_sample_data
from PIL import Image

import regard
from regard.backends.dispatch import watch_backends
from regard.models.names import resolve
from regard.models.vision.views import views
from regard.pretrained.published import read_published
from regard.tasks.opening import open_model
from tests.published import VIT, real, theirs, tiny

CLASSIFIER = "ViTForImageClassification"


def close(found, expected):
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def rewritten(folder, file, change):
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | change))
    return str(folder)


@pytest.fixture
def folder(tmp_path):
    return tiny(tmp_path, CLASSIFIER)


@torch.no_grad()
def equals_transformers(published):
    pixels = torch.rand(published.facts["shape"]) * 2 - 1
    expected = theirs(published.name)(pixels[None], output_attentions=True)
    with watch_backends() as used:
        logits, found = views(published.network(), pixels)
    assert used == {"native"}
    close(logits, expected.logits[0])
    for view, weights in zip(found, expected.attentions, strict=True):
        close(view.weights, weights[0])


def test_the_real_model_equals_transformers():
    published = real(VIT)
    equals_transformers(published)
    assert published.facts["labels"][1] == "goldfish, Carassius auratus"


@pytest.mark.parametrize(
    "settings",
    [{}, {"image_size": [8, 20], "num_channels": 1, "hidden_act": "relu", "layer_norm_eps": 0.1}],
    ids=str,
)
def test_each_supported_setting_equals_transformers(tmp_path, settings):
    published = read_published(str(tiny(tmp_path, CLASSIFIER, num_labels=3, **settings)))
    equals_transformers(published)
    assert resolve(str(published.architecture), task="image").sized() == published.architecture


@torch.no_grad()
def test_a_model_with_no_head_has_features_and_no_classes(tmp_path):
    stored, pixels = open_model(tiny(tmp_path, "ViTModel")), torch.randn(2, 3, 16, 16)
    close(stored.network().features(pixels), theirs(tmp_path)(pixels).last_hidden_state)
    logits, found = views(stored.network(), pixels[0])
    assert (len(logits), stored.facts["labels"], len(found)) == (0, [], 2)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"size": {"height": 16, "width": 16}, "resample": 3},
        {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.1, 0.2, 0.3], "resample": 1},
        {"do_normalize": False, "rescale_factor": 0.01},
        {"do_rescale": False, "image_mean": 120, "image_std": 60, "resample": 0},
    ],
    ids=str,
)
def test_its_facts_give_the_pixels_that_transformers_does(folder, change):
    facts = open_model(rewritten(folder, "preprocessor_config.json", change)).facts
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (37, 50, 3), np.uint8))
    processor = transformers.ViTImageProcessorPil.from_pretrained(folder)
    resized = photo.resize(facts["shape"][:0:-1], Image.Resampling[facts["resampling"].upper()])
    pixels = (np.array(resized) / 255 - facts["mean"]) / facts["deviation"]
    expected = processor(photo, return_tensors="pt").pixel_values[0]
    close(torch.tensor(pixels).float().movedim(2, 0), expected)


@pytest.mark.parametrize("resample", [2, 3])
@torch.no_grad()
def test_a_photo_gets_the_probabilities_that_transformers_gives(folder, resample):
    model = rewritten(folder, "preprocessor_config.json", {"resample": resample})
    path = get_sample_data("grace_hopper.jpg", asfileobj=False)
    with Image.open(path) as photo:
        given = transformers.ViTImageProcessorPil.from_pretrained(model)(photo, return_tensors="pt")
    (found,) = regard.load(model).predict([path])
    expected = theirs(model)(**given).logits[0].log_softmax(0)
    close(torch.tensor([*found.probabilities.values()]).log(), expected)


def test_without_its_preprocessing_it_takes_the_first_vits_and_says_so(folder):
    (folder / "preprocessor_config.json").unlink()
    with pytest.warns(regard.RegardWarning, match="no preprocessor_config.json"):
        assert open_model(folder).facts["deviation"] == [0.5] * 3


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("config.json", {"qkv_bias": False}),
        ("config.json", {"problem_type": "multi_label_classification"}),
        ("config.json", {"architectures": ["ViTForMaskedImageModeling"]}),
        ("config.json", {"image_size": [16, 16, 16]}),
        ("preprocessor_config.json", {"do_center_crop": True}),
        ("preprocessor_config.json", {"size": 32}),
        ("preprocessor_config.json", {"size": {"shortest_edge": 16}}),
        ("preprocessor_config.json", {"resample": 9}),
        ("preprocessor_config.json", {"image_std": [0.5, 0, 0.5]}),
        ("preprocessor_config.json", {"image_mean": [0.5, 0.5]}),
    ],
    ids=str,
)
def test_a_setting_that_cannot_be_honoured_is_named(folder, file, change):
    ((key, value),) = change.items()
    with pytest.raises(regard.RegardError, match=re.escape(f"{key} = {value}")):
        assert open_model(rewritten(folder, file, change)).facts


def test_its_weights_take_another_mechanism(folder):
    pixels, published = torch.randn(3, 16, 16), open_model(folder)
    same, _ = views(published.with_attention("top-k(17)").network(), pixels)
    close(same, views(published.network(), pixels)[0])
    _, (pruned, _) = views(published.with_attention("top-k(3)").network(), pixels)
    assert ((pruned.weights > 0).sum(2) == 3).all()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("neighbourhood", "has a class token"),
        ("bahdanau", "needs new weights"),
        ("rope", "has no use for position.weight"),
        ("perceiver", "no attention layer can do"),
        ("h2o", "cannot take"),
    ],
)
def test_a_mechanism_that_its_weights_cannot_serve_is_refused(folder, spec, message):
    with pytest.raises(regard.RegardError, match=message):
        open_model(folder, spec)
