"""What the first release stored must open, answer and resume in every later one."""

import json
import re
from pathlib import Path

import pytest

from regard.report.comparison import page, terminal
from regard.training import files, folder
from regard.training.checkpoint import read_weights
from tests.harness import equal
from tests.kept.commands import KEPT, TASKS, observed, training
from tests.workbench import contents, succeeds

EXPECTED = json.loads((KEPT / "expected.json").read_text("utf-8"))
NUMBER = re.compile(r"-?\d+\.\d+")


@pytest.mark.parametrize("task", TASKS)
def test_a_run_scores_and_answers_as_it_did(task):
    found, expected = observed(task, task), EXPECTED[task]
    assert found["overlap"] == expected["overlap"]
    metrics = {name: found["metrics"][name] for name in expected["metrics"]}
    assert metrics == pytest.approx(expected["metrics"], rel=1e-3)
    assert NUMBER.split(found["said"]) == NUMBER.split(expected["said"])
    now, then = ([*map(float, NUMBER.findall(each["said"]))] for each in (found, expected))
    assert now == pytest.approx(then, rel=1e-3, abs=2e-4)


@pytest.mark.parametrize("task", TASKS)
def test_its_command_finds_a_run_again_and_takes_it_for_the_same_work(task):
    """If this fails after a setting was added, make its default None: see `folder.stated`."""
    Path("runs").mkdir()
    run = Path(task).rename(Path("runs", EXPECTED[task]["folder"]))
    before = contents(Path("runs"))
    assert succeeds(*training(task)).out.endswith(f"Run: {run}\n")
    assert contents(Path("runs")) == before


def test_an_unfinished_run_goes_on_to_the_weights_of_the_finished_one():
    done = succeeds(*training("forecast"), "--out", "unfinished")
    assert re.findall(r"step (\d+):", done.err) == ["20"]
    equal(*(read_weights(Path(run)).weights for run in ("unfinished", "forecast")), 1e-3)


def test_a_comparisons_results_still_give_their_report():
    results = files.read_json(Path("comparison.json"))
    report = page.render(results)[folder.REPORT]
    assert [model["model"] in report for model in results["models"]] == [True, True]
    assert terminal.tables(results)
