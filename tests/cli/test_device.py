"""Every command that runs a model, on a GPU."""

import json

import pytest
import torch

import regard
from regard.backends.dispatch import watch_calls
from regard.tasks.names import TASKS, task_named
from tests.gpu import distance
from tests.published import BERT, GPT2, LLAMA, SST2, T5, VIT
from tests.tasks.small import MODELS, small
from tests.workbench import succeeds, write_lines

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("few_queries")]
QUICK = {"steps": 6, "validations": 2, "progress": False}
# Of what attention was given. A float32 norm or position code may come between a product and it.
NARROW = ("cuda", torch.bfloat16)


def ran_on(*arguments):
    with watch_calls() as calls:
        succeeds(*arguments)
    return {(call.q.device.type, call.v.dtype) for call in calls}


def metrics(run, data, *flags):
    given = ["--data", data] if data else []
    found = json.loads(succeeds("evaluate", run, *given, "--json", *flags).out)["metrics"]
    return next(found[name] for name in ("loss", "mse", "chrf") if name in found)


@pytest.mark.parametrize("task", TASKS)
def test_a_run_from_a_gpu_serves_every_command_on_both_devices(task, tmp_path, subtests):
    given, run = small(task, tmp_path), tmp_path / "run"
    outcome = regard.train(task, MODELS[task][0], out=run, **QUICK | given.settings)
    assert outcome["machine"]["device"].startswith("cuda:0 (")
    assert "native" not in outcome["runs"][0]["backends"]
    with subtests.test("evaluate"):
        data = given.settings.get("data")
        expected = metrics(run, data, "--device", "cpu")
        assert metrics(run, data, "--precision", "float32") == pytest.approx(expected, rel=2e-3)
        assert metrics(run, data) == pytest.approx(expected, rel=0.03, abs=task == "translation")
    inspect = "inspect", given.inspected, "--out", tmp_path / "a.html", "--json", tmp_path / "a"
    for verb, *rest in filter(None, [given.use, inspect]):
        with subtests.test(verb):
            assert ran_on(verb, run, *rest, "--device", "cuda:0") == {NARROW}
            assert ran_on(verb, run, *rest, "--device", "cpu") <= {("cpu", torch.float32)}
    if task != "recall":
        with subtests.test("fine-tune"):
            kept = {"data": given.settings["data"]}
            regard.train(from_=run, out=tmp_path / "tuned", **QUICK | kept)


@pytest.mark.parametrize("task", TASKS)
def test_the_default_models_are_compared(task, tmp_path):
    """Recall's scans have tests of their own, and fla would tune each of them again here."""
    models = MODELS[task] if task == "recall" else task_named(task).default_models()
    outcome = regard.compare(task, models, out=tmp_path, **QUICK | small(task, tmp_path).settings)
    assert {run["model"] for run in outcome["runs"]} >= set(models)
    assert "cuda:0" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "use"),
    [
        (T5, "translate"),
        (GPT2, "generate"),
        (LLAMA, "generate"),
        (BERT, "predict"),
        (SST2, "predict"),
    ],
)
def test_a_published_model_of_text(hub, name, use, tmp_path):
    text = "The cat [MASK]."
    given = [text] if use == "generate" else ["--input", write_lines(tmp_path / "in.txt", [text])]
    assert ran_on(use, hub / name, *given) == {NARROW}
    assert ran_on("inspect", hub / name, text, "--out", tmp_path / "a.html") == {NARROW}
    texts = [text, "Le chat"] if name == T5 else [text]
    found, expected = (regard.load(hub / name, device=on)(*texts) for on in ("cuda", "cpu"))
    assert found.is_cuda and distance([found], [expected]) < 1e-4


def test_a_published_model_of_pictures(hub, tmp_path):
    given = small("image", tmp_path)
    assert ran_on("predict", hub / VIT, "--input", given.inspected) == {NARROW}
    regard.train(from_=hub / VIT, out=tmp_path / "tuned", **QUICK | given.settings)


def test_stored_models_are_compared_and_given_translations_aligned(hub, tmp_path):
    data, lines = small("language", tmp_path).settings["data"], tmp_path / "lines.txt"
    models = "-m", hub / LLAMA, "-m", f"{hub / LLAMA}:h2o(8)"
    assert NARROW in ran_on("compare", *models, "--data", data, "--out", tmp_path / "out")
    assert ran_on("align", hub / T5, "--input", lines, "--target", lines) == {NARROW}


def test_check_runs_there():
    assert "triton" in succeeds("check", "alibi", "--device", "cuda", "--json").out
