import math
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest

from regard.report.comparison import cost, learning, length

each_chart = pytest.mark.parametrize("chart", [length.chart, learning.chart, cost.chart])


def texts(svg):
    return [t.text for t in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.pitfall("V2")
@each_chart
@pytest.mark.filterwarnings("error")
def test_names_stay_text(chart, make_up):
    names = ["$x^$", r"$\alpha$", "_hidden", "<b>&漢字", "عربي"]
    assert set(names) <= set(texts(chart(make_up(names))))


@each_chart
def test_the_users_settings_neither_matter_nor_change(chart, make_up):
    results = make_up(seeds=2)
    expected = chart(results)
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}):
        before = matplotlib.rcParams.copy()
        assert chart(results) == expected
        assert dict.items(matplotlib.rcParams) == dict.items(before)


@pytest.mark.parametrize("generated", [True, False])
def test_the_title_names_the_corpus_and_says_if_it_is_generated(generated, make_up):
    results = make_up()
    results["data"] |= {"name": "pets", "generated": generated}
    title = next(text for text in texts(length.chart(results)) if "pets" in text)
    assert ("generated" in title) == generated


@each_chart
@pytest.mark.filterwarnings("error")
def test_a_model_that_learned_nothing_still_draws(chart, make_up):
    results = make_up(["gru"], buckets=1)
    results["terms"] |= {"steps": None, "minutes": 0.5}
    results["models"][0]["by_length"][0] |= {"bleu": 0, "low": 0, "high": 0}
    run = results["runs"][0]
    run["curve"] = [{"step": 1, "seconds": 0, "train_loss": math.nan, "valid_loss": None}]
    run["cost"] = dict.fromkeys(run["cost"], 0)
    assert "gru" in texts(chart(results))


def test_a_long_name_is_broken_at_its_joints(make_up):
    drawn = texts(cost.chart(make_up(["transformer(dim=32,layers=1):rope"])))
    assert {"transformer(dim=32,", "layers=1):rope"} <= set(drawn)


def test_reports_need_neither_torch_nor_pyplot():
    code = (
        "import sys; from regard.report.comparison import page, terminal;"
        "sys.exit('torch' in sys.modules or 'matplotlib.pyplot' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_model_that_takes_no_steps_has_no_training_speed_or_memory(make_up):
    results = make_up(["learns", "repeats"])
    results["runs"][1] |= {"steps": 0, "curve": []}
    assert texts(cost.chart(results)).count("–") == 2
    assert "no steps has no line" in " ".join(texts(learning.chart(results)))
