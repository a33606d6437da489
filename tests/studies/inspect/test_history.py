import json

import pytest
import torch

import regard
from regard import RegardError, RegardWarning
from tests.browser import AWKWARD, browser, open_page  # noqa: F401
from tests.series import CAUSAL, monthly, saved, train
from tests.workbench import succeeds

FRAME = monthly().rename(columns={"rate": AWKWARD})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return saved(FRAME, tmp_path_factory.mktemp("data") / "sales.csv")


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    return train(data, tmp_path_factory.mktemp("run"), "forecaster(dim=8, heads=2)").folder


def test_it_shows_the_forecast_at_a_date_with_the_weights_that_made_it(run, data):
    model, found = regard.load(run), regard.inspect(run, data, at="28 Feb 2018")
    facts = json.loads(found.json())
    assert facts["history"][0] == FRAME["sales"][74:98].tolist()
    assert facts["truth"][0] == [*FRAME["sales"][98:], None, None, None]
    assert (facts["dates"][23], facts["dates"][-1]) == ("2018-02-28", "2018-07-31")
    with regard.record(model) as maps:
        assert facts["forecast"] == model.predict(FRAME[:98]).to_numpy().T.tolist()
    assert facts["patches"][-1] == [16, 23]
    for layer, weights in zip(facts["layers"], maps.values(), strict=True):
        shown = torch.tensor([layer["last"], layer["mean"]])
        wanted = torch.stack([weights[:, :, -1], weights.mean(2)])
        torch.testing.assert_close(shown, wanted, atol=0, rtol=1e-3)


def test_the_command_prints_the_heaviest_patches(run, data, tmp_path):
    choice = ("--channel", "SALES", "--layer", 1, "--head", 2, "--out", tmp_path / "page.html")
    out = succeeds("inspect", run, data, *choice).out
    weights = next(iter(regard.inspect(run, data).weights.values()))[0, 1, -1]
    assert "after 2018-04-30, for sales" in out
    assert f"{16 - int(weights.argmax())}  {weights.max():.3g}" in "  ".join(out.split())


def test_the_page_follows_its_menus_and_keeps_names_as_text(run, data, open_page):  # noqa: F811
    found = regard.inspect(run, data, at="2016-12-31")
    page, facts = open_page(found.html()), json.loads(found.json())
    assert page.locator("[name=channel] option:checked").text_content() == AWKWARD
    for name, value in {"channel": 0, "layer": 0, "head": 2, "query": 1}.items():
        page.select_option(f"[name={name}]", index=value)
    bars = page.locator(".head").nth(1).locator("rect")
    heights = torch.tensor(bars.evaluate_all("all => all.map(bar => bar.height.baseVal.value)"))
    weights = torch.tensor(facts["layers"][0]["mean"][0][1])
    torch.testing.assert_close(heights / heights.max(), weights / weights.max())
    page.press("#chart", "ArrowLeft")
    readout = page.text_content("#readout")
    assert readout.startswith(f"2016-12-31: {FRAME['sales']['2016-12-31']:,.6g}. Weight ")
    assert float(readout.split()[3]) == pytest.approx(float(weights[-1]), rel=0.01)


def test_a_causal_model_and_one_without_attention(data, tmp_path, open_page):  # noqa: F811
    causal = regard.inspect(train(data, tmp_path / "a", CAUSAL).folder, FRAME[:3])
    assert json.loads(causal.json())["patches"] == [[0, 0], [0, 1], [0, 2]]
    assert open_page(causal.html()).locator(".head").count() == 2
    with pytest.warns(RegardWarning, match="no attention"):
        plain = regard.inspect(train(data, tmp_path / "b", "last-value").folder, data)
    assert open_page(plain.html()).locator("path.forecast").count() == 1


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"at": "2016-12-30"}, "not among the dates"),
        ({"at": "03/04/2016"}, "an ambiguous one"),
        ({"at": "2010-06-30"}, "has 6 step"),
        ({"channel": "sale"}, "Did you mean sales"),
        ({"layer": 3}, "no layer 3"),
        ({"head": 3}, "no head 3"),
    ],
)
def test_refusals(run, data, settings, said):
    with pytest.raises(RegardError, match=said):
        regard.inspect(run, data, **settings)
