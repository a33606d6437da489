import json
import re
from html import escape
from pathlib import Path

import pytest

from regard.catalog import plugins
from regard.catalog.entries import CATALOGUE
from regard.report.bench.scaling_page import render
from regard.studies.bench.scaling import suite
from regard.studies.bench.scaling.apart import Apart, Unmeasured
from regard.studies.bench.scaling.points import Point
from tests.workbench import refusal, succeeds

DIM = 16
TINY = "bench", "scaling", "--dim", DIM, "--heads", 2
HYBRID, LINFORMER = "hybrid(gla, scaled-dot, ratio=1)", "linformer(4, positions=16)"
PLUGIN = """
import regard

@regard.register("brittle")
class Brittle(regard.Normalizer):
    def __call__(self, scores):
        if scores.shape[-1] == 37:
            raise KeyError("thirty-seven")
        return scores.sigmoid()
"""


@pytest.fixture(scope="module", autouse=True)
def briefly():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(suite, "SECONDS", 0.0)
        yield


@pytest.fixture(scope="module")
def measured(briefly, tmp_path_factory):
    out = tmp_path_factory.mktemp("scaling")
    models = [word for name in ("scaled-dot", "conv", LINFORMER) for word in ("-m", name)]
    done = succeeds(*TINY, *models, "--lengths", "24, 1,32", "--out", out)
    results = json.loads((out / "scaling.json").read_text("utf-8"))
    return done, results, (out / "scaling.html").read_text("utf-8")


def values(series, measure):
    return [point.get("value", point.get("cause")) for point in series["points"][measure]]


def test_the_caches_are_those_of_the_lengths_and_cross_where_they_must(measured):
    done, results, page = measured
    attention, conv, _ = results["series"]
    assert results["lengths"] == [1, 24, 32]
    assert values(attention, "cache_bytes") == [2 * DIM * 4 * n for n in (1, 24, 32)]
    assert values(conv, "cache_bytes") == [3 * DIM * 4] * 3
    (crossing,) = (c for c in results["crossings"] if c["measure"] == "cache_bytes")
    assert (crossing["ahead"], crossing["length"]) == ("conv", pytest.approx(1.5))
    assert "conv falls below scaled-dot near 2." in done.out
    assert "interpolated" in done.out
    assert "Rings mark crossings" in page


def test_a_length_that_a_spec_refuses_is_a_stated_gap(measured):
    done, results, page = measured
    linformer = results["series"][2]
    assert (linformer["role"], list(linformer["points"])) == (
        "full",
        ["train_seconds", "memory_bytes"],
    )
    first, *rest = values(linformer, "train_seconds")
    assert first > 0
    assert rest == ["refused", "refused"]
    for text in (done.out, page):
        assert f"{LINFORMER} has no figure at 24 or 32 tokens." in text


@pytest.mark.parametrize(("cause", "cell"), [("memory", "no memory"), ("time", "too slow")])
def test_longer_points_are_skipped_after_one_runs_out(monkeypatch, tmp_path, cause, cell):
    tried = []

    def run(apart, work):
        (point,) = work.args
        tried.append(point.length)
        if work.func is Point.memory or (point.length > 2 and work.func is Point.training):
            raise Unmeasured(cause, "Out of it.")
        return work()

    monkeypatch.setattr(Apart, "run", run)
    done = succeeds(*TINY, "-m", "gru", "--lengths", "2,3,4", "--out", tmp_path)
    assert tried == [2, 2, 2, 3, 3, 4]
    assert re.search(rf"gru +[\d.]+ .?s +{cell} +–\n", done.out)
    assert "gru has no figure at 3 tokens. Out of it." in done.out


def test_the_page_has_four_charts_in_the_themes_colours_and_fetches_nothing(measured):
    page = measured[2]
    assert page.count('<figure class="chart">') == 4
    assert "stroke: var(--model-1" in page
    assert "prefers-color-scheme: dark" in page
    assert {link[:1] for link in re.findall(r'(?:href|src)="([^"]*)', page)} == {"#", "d"}


def test_the_page_shows_any_name_literally_and_survives_having_no_points(measured):
    name, gap = "</svg><script>$x^$&", {"cause": "failed", "message": "<b>"}
    series = measured[1]["series"][0] | {"name": name, "points": {"train_seconds": [gap] * 3}}
    page = render(measured[1] | {"series": [series], "crossings": []})
    assert escape(name) in page
    assert "<script>" not in page
    assert "<b>" not in page


def test_a_plugin_is_measured_and_blamed_for_its_own_failure(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plugins, "_registered", {})
    request.addfinalizer(lambda: CATALOGUE.pop("brittle", None))
    Path("mine.py").write_text(PLUGIN)
    done = succeeds(*TINY, "-m", "brittle", "--lengths", "4,37", "--plugin", "mine.py", "--json")
    (folder,) = Path("runs").iterdir()
    results = json.loads(done.out)
    assert results == json.loads((folder / "scaling.json").read_text("utf-8"))
    good, bad = results["series"][0]["points"]["train_seconds"]
    assert good["low"] <= good["value"] <= good["high"]
    assert "mine.py failed at line 8 (KeyError)" in bad["message"]


def test_a_cycle_of_layers_is_reported_per_layer():
    def cache(name, batch=1):
        return Point(name, DIM, 2, batch, 10, 0.0).decoding().readings["cache_bytes"]["value"]

    assert cache(HYBRID) == (cache("gla") + cache("scaled-dot")) / 2
    assert cache("cross-layer(3)") == cache("scaled-dot") / 3
    assert (cache("gru"), cache("lstm"), cache("gru", batch=3)) == (4 * DIM, 8 * DIM, 12 * DIM)


def test_memory_is_of_tensors_where_the_system_tells_no_more(monkeypatch):
    monkeypatch.setattr(suite.resident, "measurable", lambda: False)
    memory = Point("sparsemax", DIM, 2, 1, 100, 0.0).memory().readings["memory_bytes"]
    assert memory["value"] > 2 * 100 * 100 * 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["scaling", "--lengths", "4k"], "--lengths takes numbers"),
        (["scaling", "--lengths", "0,8"], "--lengths takes numbers"),
        (["scaling", "--timeout", "0"], "--timeout is in seconds"),
        (["scaling", "--timeout", "0.2"], "from 1 to"),
        (["scaling", "--out", __file__], "is a file"),
        (["scaling", "--timeout", "nan"], "--timeout is in seconds"),
        (["scaling", "--batch-size", "0"], "batch_size"),
        (["scaling", "-m", "scaled-dto"], "Did you mean scaled-dot"),
        (["scaling", "-m", "gpt:rope"], "is a whole model"),
        (["scaling", "-m", "gru:bahdanau"], "is a whole model"),
        (["scaling", "-m", "gru(layers=2)"], "cannot take layers"),
        (["scaling", "--dim", "30"], "30"),
        (["scalling"], "Did you mean scaling"),
        (["scan", "-m", "gru"], "takes no -m"),
        (["--batch-size", "0"], "takes no --batch-size"),
    ],
)
def test_a_mistake_is_refused_before_any_work(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    assert words in refusal("bench", *arguments)
    assert not list(tmp_path.iterdir())
