"""Each file of each task's run, damaged in each way."""

import json
import re
import shutil
from itertools import cycle
from pathlib import Path

import pytest
import torch
from safetensors.torch import load

import regard
from regard import RegardError
from regard.training import files, folder, tensor_files
from tests.harness import equal
from tests.kept.commands import KEPT, TASKS, data, training, using
from tests.workbench import command, contents, refusal, succeeds

NEEDED = (*folder.COMPANIONS, folder.WEIGHTS)
DERIVED = (folder.RESULTS, folder.SCORED, folder.OUTPUTS, folder.LOSSES)


def missing(path):
    path.unlink()


def empty(path):
    path.write_bytes(b"")


def cut(path):
    path.write_bytes(path.read_bytes()[:-9])


def one_bit(path):
    content = bytearray(path.read_bytes())
    digits = [found.start() for found in re.finditer(rb"[1-9]", content)]
    content[-1 if path.suffix != ".json" else digits[len(digits) // 2]] ^= 1
    path.write_bytes(content)


def other_keys(path):
    if path.suffix == ".safetensors":
        tensor_files.write(path, {"x": torch.ones(1)}, {"y": 1})
    else:
        path.write_text('{"format": 1, "y": 1}')


def other_types(path):
    if path.suffix == ".safetensors":
        tensor_files.write(path, tensor_files.read(path)[0], [])
    elif path.suffix == ".json":
        kept = {"format": 1, "kind": "run"}
        files.write_json(path, {key: kept.get(key, [0]) for key in files.read_json(path)})
    else:
        path.write_bytes(b"\xff")


def another_runs(path):
    others = [KEPT / task / path.name for task in TASKS] + [KEPT / "recall" / folder.WEIGHTS]
    shutil.copy(next(p for p in others if p.exists() and p.read_bytes() != path.read_bytes()), path)


DAMAGES = [missing, empty, cut, one_bit, other_keys, other_types, another_runs]


def files_of(task, names):
    return [Path(task, name) for name in names if Path(task, name).exists()]


def restore(run):
    shutil.rmtree(run)
    shutil.copytree(KEPT / run, run)


@pytest.mark.parametrize("task", [*TASKS, "unfinished"])
def test_a_model_is_not_loaded_from_a_damaged_file(task):
    for path in files_of(task, (*NEEDED, folder.CHECKPOINT)):
        for damage in DAMAGES:
            damage(path)
            with pytest.raises(RegardError, match=f"(?=.*{path.name}).*(damaged|no weights yet)"):
                regard.load(task)
            restore(task)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        (folder.TOKENIZER, {"version": "2"}, "tokenizer.json is damaged"),
        (folder.SETTINGS, {"format": 2}, "has format 2, and this regard reads up to 1. Upgrade"),
    ],
)
def test_every_command_names_the_fault_and_leaves_nothing_behind(name, change, words):
    for task in ("translation", "language", "sentiment"):
        files.write_json(path := Path(task, name), files.read_json(path) | change)
    before, run, lines = sorted(Path().rglob("*")), "translation", "data/lines.txt"
    for arguments in (
        *(using(task, task) for task in (run, "language", "sentiment")),
        ["evaluate", run, *data(run)],
        ["align", run, "--input", lines, "--target", lines],
        ["inspect", run, "The cat."],
        ["show", f"./{run}"],
        ["train", "--from", run, *data(run)],
        ["compare", "-m", f"./{run}", *data(run)],
    ):
        assert words in refusal(*arguments)
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("task", TASKS)
def test_repeating_the_command_mends_what_it_can_and_names_the_rest(task):
    """Each file gets one kind of damage, which changes from task to task."""
    start, metrics = TASKS.index(task) % 6, scores(task)
    damages = cycle(DAMAGES[1:][start:] + DAMAGES[1:][:start])
    for path in files_of(task, (folder.SETTINGS, folder.WEIGHTS)):
        next(damages)(path)
        before = contents(Path(task))
        message = refusal(*training(task), "--out", task)
        assert path.name in message or "holds different work" in message
        assert contents(Path(task)) == before
        restore(task)
    companion = files_of(task, folder.COMPANIONS[1:][start % 3 :])[:1]
    derived = files_of(task, DERIVED)[start % 3]
    for path in (*companion, derived):
        next(damages)(path)
    notices = re.findall(r"Notice: .* is damaged .*", succeeds(*training(task), "--out", task).err)
    assert all(p.name in n for p, n in zip((*companion, derived), notices, strict=True))
    assert scores(task) == pytest.approx(metrics, rel=1e-3)


def test_the_advice_for_a_damaged_file_mends_it():
    run, repeat = Path("unfinished"), (*training("forecast"), "--out", "unfinished")
    succeeds(*repeat)
    before, using_it = contents(run), using("forecast", run)
    for damage in (cut, one_bit):
        damage(run / folder.WEIGHTS)
        for words in (repeat, using_it):
            assert "delete it and repeat the training command, which goes on" in refusal(*words)
        missing(run / folder.WEIGHTS)
        succeeds(*repeat)
    missing(run / folder.SOURCES)
    empty(run / folder.LOG)
    assert "repeat the training command, which writes it again" in refusal(*using_it)
    assert f"Notice: {run / folder.LOG} is damaged" in succeeds(*repeat).err
    assert (run / folder.LOG).read_bytes() == before[run / folder.LOG]
    assert succeeds(*using_it).out
    now, then = tensor_files.read(run / folder.WEIGHTS)[0], load(before[run / folder.WEIGHTS])
    equal(now, then, 0)


def scores(run):
    return files.read_json(Path(run, folder.RESULTS))["runs"][0]["metrics"]


def test_a_damaged_checkpoint_or_sweep_is_never_trained_from():
    Path("recall", folder.SCORED).unlink()
    for task, path in (
        ("forecast", Path("unfinished", folder.CHECKPOINT)),
        ("recall", Path("recall", folder.SWEEP)),
    ):
        for damage in (cut, other_keys, other_types, another_runs):
            damage(path)
            assert f"{path} is damaged" in refusal(*training(task), "--out", path.parent)
            shutil.copy(KEPT / path, path)


def test_results_of_a_later_format_are_never_replaced():
    path = Path("graph", folder.RESULTS)
    files.write_json(path, files.read_json(path) | {"format": 2})
    before = contents(Path("graph"))
    assert "results.json has format 2" in refusal(*training("graph"), "--out", "graph")
    assert contents(Path("graph")) == before


def test_other_line_ends_and_indents_are_no_damage():
    for path in Path("sentiment").glob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n\t"))
    assert "Notice" not in succeeds(*training("sentiment"), "--out", "sentiment").err


def test_a_comparisons_damaged_results_are_named_and_written_again(monkeypatch):
    monkeypatch.setattr("regard.report.comparison.page.render", lambda results: {})
    path = Path("compared", folder.RESULTS)
    arguments = "compare", "graph", *data("graph"), "-m", "mean", "--steps", 1, "--out", path.parent
    succeeds(*arguments)
    before = path.read_bytes()
    for damage in (cut, other_keys, other_types, another_runs):
        damage(path)
        assert f"Notice: {path} is damaged" in succeeds(*arguments).err
        assert path.read_bytes() == before
    path.write_text(json.dumps({"format": 2}))
    assert "has format 2" in command(*arguments).err
    assert files.read_json(path) == {"format": 2}
