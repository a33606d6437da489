import json
import re

import pytest

from regard.studies.bench import fixed, peaks, suites
from regard.studies.bench.cases import generate
from regard.studies.bench.cases.attention import Case
from tests.workbench import refusal, succeeds, write_lines

SHAPE = (1, 2, 9, 8)


@pytest.fixture(autouse=True)
def small(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, size in {"_MULTIPLY_ADDS": 2**16, "_SIDE": 16, "_FLOATS": 2**16}.items():
        monkeypatch.setattr(peaks, name, size)
    monkeypatch.setattr(fixed, "SECONDS", 0.0)


@pytest.fixture
def dense(monkeypatch):
    cases = [Case(suites.DENSE, SHAPE, causal) for causal in (False, True)]
    monkeypatch.setitem(suites.CASES, "attention", lambda given: cases)


@pytest.mark.usefixtures("dense")
def test_a_suite_gives_a_table_its_json_and_an_offline_page(tmp_path):
    table = succeeds("bench", "attention", "--out", "here").out
    results = json.loads((tmp_path / "here/bench.json").read_text("utf-8"))
    page = (tmp_path / "here/bench.html").read_text("utf-8")
    assert [case["name"] for case in results["cases"]] == ["[1, 2, 9, 8]", "[1, 2, 9, 8] causal"]
    assert results["peaks"]["fma"] >= results["peaks"]["matmul"] > 0
    gain, mean = results["cases"][1]["gain"], results["summaries"][0]["geometric_mean"]
    assert re.search(rf"causal +[\d.]+ +\d+% +{gain:.2f}x +\d+% F .*\n  SDPA ", table)
    assert max(map(len, table.splitlines())) <= 80
    for text in (table, page):
        assert f"Geometric mean of 2 gains: {mean:.2f}x" in text
    assert page.count("<svg") == 1 and not re.search(r'(src|href)="http', page)


@pytest.mark.usefixtures("dense")
def test_only_keeps_the_cases_with_every_text():
    out = succeeds("bench", "--only", "Dense", "--only", "CAUSAL", "--json").out
    assert [case["name"] for case in json.loads(out)["cases"]] == ["[1, 2, 9, 8] causal"]


@pytest.mark.usefixtures("dense")
def test_a_model_that_cannot_be_had_does_not_stop_the_other_cases(monkeypatch):
    monkeypatch.setattr(generate, "MODEL", "./nowhere")
    monkeypatch.setitem(suites.SUITES, "all", ("attention", "generate"))
    assert "Skipped Generating" in succeeds("bench", "all").out
    assert "nowhere" in refusal("bench", "generate")


def test_without_the_kernels_pytorch_measures_the_peaks(monkeypatch):
    monkeypatch.setattr(peaks.kernel, "runners", {})
    found = peaks.measure_peaks(1)
    assert found["fma"] == found["matmul"] and found["bandwidth"] > 0 and not found["native"]


def test_every_case_has_a_title_of_its_own():
    titles = [fixed._title(entry) for _, entry in fixed._entries("all", suites.Given(), ())]
    assert len(set(titles)) == len(titles) > 60


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("translate --dim 8", "takes no --dim. Use regard bench scaling"),
        ("decode --lines 8", "takes no --lines. Use regard bench translate"),
        ("scaling --data blank", "takes no --data"),
        ("scaling --only x", "takes no --only"),
        ("translate --lines 0", "lines must be"),
        ("translate --data blank", "has no text"),
        ("all --data blank", "--data twice"),
        ("decode --only lstm", "No case of decode has 'lstm'"),
        ("decode --seconds nan", "0 or more"),
        ("decode --out blank", "is a file"),
    ],
)
def test_a_mistake_is_refused(line, reason, tmp_path):
    write_lines(tmp_path / "blank", ["", " "])
    assert reason in refusal("bench", *line.split())
