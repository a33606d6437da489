import json

import pytest
import torch

import regard
from regard import RegardError, RegardWarning
from tests.pictures import TINY_VIT, noise, save, train_on, untrained, write_classes
from tests.workbench import succeeds


def test_the_weights_and_the_prediction_are_the_models_own():
    model, picture = untrained(TINY_VIT), noise(30, 20, 3)
    with regard.record(model) as maps:
        (prediction,) = model.predict([picture])
    found = regard.inspect(model, picture)
    written = json.loads(found.json())
    assert found.result == written["result"] == prediction.label
    assert written["probabilities"] == pytest.approx(prediction.probabilities)
    for layer, (weights,) in zip(written["maps"], maps.values(), strict=True):
        assert layer["keys"] == {"named": ["class"], "grid": [4, 4]}
        torch.testing.assert_close(torch.tensor(layer["weights"]), weights, atol=1e-6, rtol=0)


def test_the_command_writes_a_page_and_prints_a_summary(tmp_path):
    run = train_on(write_classes(tmp_path / "data", 5), tmp_path / "run").folder
    picture, page = save(noise(16, 16, 3), tmp_path / "a.jpg"), tmp_path / "page.html"
    out = succeeds("inspect", run, picture, "--out", page, "--layer", 1, "--head", 2).out
    assert "Layer 1, head 2, from the class token:" in out and "█" in out and "%  red" in out
    assert '"head": 1, "view": 0' in page.read_text("utf-8")


def test_an_exhibit_offers_its_page_and_keeps_the_rest_to_itself(tmp_path):
    found = regard.inspect(untrained(TINY_VIT), noise(16, 16))
    public = {name for name in dir(found) if not name.startswith("_")}
    assert public == {"result", "weights", "html", "json", "save"}
    assert found.save(tmp_path / "a.html").read_text("utf-8") == found.html()
    with pytest.raises(RegardError, match="is a folder"):
        found.save(tmp_path)


def test_of_several_pictures_the_first_is_shown_with_a_notice(tmp_path):
    with pytest.warns(RegardWarning, match=r"This is the first: .*blue.0\.png"):
        regard.inspect(untrained(TINY_VIT), write_classes(tmp_path, 1))


def test_a_model_without_attention_shows_its_prediction():
    with pytest.warns(RegardWarning, match="no attention"):
        found = regard.inspect(untrained("cnn"), noise(16, 16))
    assert not found.weights and found.result in found.html()


@pytest.mark.parametrize(
    ("choice", "message"), [({"layer": 3}, "2 for “layer 2”"), ({"head": 3}, "from 1 to 2")]
)
def test_a_layer_or_head_that_is_not_there_is_refused(choice, message):
    with pytest.raises(RegardError, match=message):
        regard.inspect(untrained(TINY_VIT), noise(16, 16), **choice)
