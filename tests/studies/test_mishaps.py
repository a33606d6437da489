"""A stop, a kill or a full disk, at each moment that matters. scripts/kills.py draws them too."""

import errno
import os
import random
import shutil
import signal
import threading
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest
import torch

from regard.cli import main
from regard.tasks.job import Job
from regard.training import files, folder, lock, tensor_files
from regard.training.checkpoint import read_weights
from regard.training.trainer import Trainer
from tests.harness import equal
from tests.kept.commands import KEPT
from tests.workbench import command, contents, refusal, succeeds, train_language, write_lines

NOISY = "gpt(layers=1, dim=8, heads=2, context=16, dropout=0.2)"
STEPS = 12
SIGNALS = [signal.SIGINT, signal.SIGTERM]


@pytest.fixture(autouse=True)
def plain_conditions():
    """One thread, which a fork keeps; and Ctrl-C as in a terminal, however pytest was started."""
    threads, handler = torch.get_num_threads(), signal.getsignal(signal.SIGINT)
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    torch.set_num_threads(threads)
    signal.signal(signal.SIGINT, handler)


@pytest.fixture
def training(text, tmp_path):
    config = write_lines(tmp_path / "c.toml", ["validations = 3", "batch_size = 4"])
    flags = "--data", text, "--config", config, "--steps", STEPS, "--precision", "float32"
    return "train", "language", "-m", NOISY, *flags, "--out"


def before(owner, name, act):
    """Has `act` called first, with the same arguments."""
    method = getattr(owner, name)
    return patch.object(owner, name, lambda *given: (act(*given), method(*given))[1])


def at_step(step, *numbers):
    def send(trainer):
        for number in numbers if trainer.tally.step == step else ():
            signal.raise_signal(number)

    return before(Trainer, "step", send)


def saved_steps(out):
    return sum(tensor_files.read_notes(path)["step"] for path in out.rglob(folder.CHECKPOINT))


def assert_same(whole, broken):
    names = {path.relative_to(whole) for path in contents(whole)}
    assert {path.relative_to(broken) for path in contents(broken)} == names
    for name in (name for name in names if name.suffix == ".safetensors"):
        equal(tensor_files.read(whole / name)[0], tensor_files.read(broken / name)[0], 0)


def fill_disk(draft):
    with draft._writing():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.pitfall("K1", "K2")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks, to spare the imports")
def test_twenty_kills_end_in_the_weights_of_an_unbroken_run(training, tmp_path):
    write_lines(tmp_path / "c.toml", ["validations = 12", "batch_size = 4"])
    succeeds(*training, tmp_path / "whole")
    moments = {
        "starting": (Job, "_build"),
        "training": (Trainer, "step"),
        "writing": (files.Draft, "finish"),
        "replacing": (files.Draft, "adopt"),
        "scoring": (Job, "_score"),
    }
    draw, out = random.Random(0), tmp_path / "broken"
    early = ["starting", "training", "writing", "replacing"] * 4
    plan = [(name, draw.randint(1, 3 if name in ("writing", "replacing") else 2)) for name in early]
    draw.shuffle(plan)
    plan += [("scoring", 1), ("writing", 1), ("replacing", 2), ("replacing", 3)]
    seen = set()
    for name, nth in plan:
        if not (child := os.fork()):
            calls = Counter()

            def kill(*_, nth=nth, calls=calls):
                calls.update(["made"])
                if calls["made"] == nth:
                    os.kill(os.getpid(), signal.SIGKILL)

            try:
                with before(*moments[name], kill):
                    command(*training, out)
            finally:
                os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL, (name, nth)
        seen.add(saved_steps(out))
    assert len(seen) > 4 and STEPS in seen
    succeeds(*training, out)
    assert_same(tmp_path / "whole", out)


@pytest.mark.pitfall("K2")
@pytest.mark.usefixtures("few_queries")
def test_each_write_of_a_comparison_with_a_sweep_may_fail_or_be_stopped(tmp_path, monkeypatch):
    pages = {folder.REPORT: "page", "cost.svg": "chart"}
    monkeypatch.setattr("regard.report.comparison.page.render", lambda results: pages)
    settings = "keys = 8", "rates = [0.001, 0.02]", "trial = 0.5", "validations = 2", "steps = 2"
    config = write_lines(tmp_path / "c.toml", [*settings, "pairs = 2", "batch_size = 24"])
    words = "compare", "recall", "-m", "gpt(layers=1, dim=8, dropout=0.2)", "--config", config
    succeeds(*words, "--out", tmp_path / "whole")
    out, failed = tmp_path / "broken", []

    def fail(draft):
        """A write meets a full disk at its first try, and SIGTERM at its second."""
        moment = draft.path, saved_steps(out)
        if moment not in failed:
            failed.append(moment)
            fill_disk(draft)
        if failed.count(moment) == 1:
            failed.append(moment)
            signal.raise_signal(signal.SIGTERM)

    with before(files.Draft, "finish", fail):
        while (done := command(*words, "--out", out)).status:
            full = f"Error: Could not write {failed[-1][0]}: No space left"
            last = {2: full, 143: "Stopped. Repeat the command"}[done.status]
            assert done.err.splitlines()[-1].startswith(last)
            assert not [*out.rglob("*.partial"), *out.rglob(".lock")]
    assert {path.name for path, *_ in failed} == {path.name for path in contents(out)}
    assert_same(tmp_path / "whole", out)


def test_either_signal_saves_the_step_that_it_fell_in(training, tmp_path):
    succeeds(*training, tmp_path / "whole")
    out, handlers = tmp_path / "broken", list(map(signal.getsignal, SIGNALS))
    for step, numbers in ((1, [signal.SIGINT]), (5, [signal.SIGTERM] * 2)):
        with at_step(step, *numbers):
            done = command(*training, out)
        assert (done.status, saved_steps(out)) == (128 + numbers[0], step + 1)
        last = f"Stopped. Repeat the command to go on from what is saved in {out}."
        assert (done.err.splitlines()[-1], done.err.count("Stopped")) == (last, 1)
    with at_step(7, signal.SIGINT, signal.SIGINT):
        assert (command(*training, out).status, saved_steps(out)) == (130, 6)
    succeeds(*training, out)
    assert_same(tmp_path / "whole", out)
    assert list(map(signal.getsignal, SIGNALS)) == handlers


def test_in_python_a_signal_has_its_usual_effect_once_the_step_is_saved(text, tmp_path):
    with at_step(0, signal.SIGINT), pytest.raises(KeyboardInterrupt):
        train_language(text, tmp_path, steps=9)
    assert saved_steps(tmp_path) == 1
    heard = []
    usual = signal.signal(signal.SIGTERM, lambda *_: heard.append(saved_steps(tmp_path)))
    with at_step(1, signal.SIGTERM):
        train_language(text, tmp_path, steps=9)
    signal.signal(signal.SIGTERM, usual)
    assert (heard, read_weights(tmp_path).tally.step) == ([2], 9)


def test_training_works_outside_the_main_thread(text, tmp_path):
    thread = threading.Thread(target=train_language, args=(text, tmp_path))
    thread.start()
    thread.join()
    assert (tmp_path / folder.RESULTS).exists()


def test_a_stop_that_a_library_drops_or_disguises_still_ends_the_command(training, tmp_path):
    class Finalized:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def drop(job):
        Finalized()
        for _ in range(1000):
            time.sleep(0.005)

    def disguise(job):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise ImportError from None

    for act in (drop, disguise):
        with before(Job, "review", act):
            done = command(*training, tmp_path / "run")
        assert (done.status, done.err) == (143, "Stopped.\n")


def test_a_comparison_and_a_training_never_write_one_run_together(training, tmp_path, monkeypatch):
    monkeypatch.setattr("regard.report.comparison.page.render", lambda results: {})
    comparing, said = ("compare", *training[1:], tmp_path / "c"), []

    def intrude(job, out, display):
        said.extend([refusal(*training, out), refusal(*comparing)])

    with before(Job, "_train", intrude):
        succeeds(*comparing)
    (run,) = (tmp_path / "c").glob("gpt*")
    with folder.claim(run, folder.read_settings(run)):
        said.append(refusal(*comparing))
    assert ["Another process is writing" in message for message in said] == [True] * 3


@pytest.mark.parametrize("verb", ["train", "compare"])
@pytest.mark.parametrize("moved", [True, False])
def test_a_folder_that_has_taken_a_running_commands_name_is_left_as_it_is(
    training, tmp_path, verb, moved
):
    out, theirs = tmp_path / "run", {}

    def displace(trainer):
        if trainer.tally.step == 5:
            out.rename(tmp_path / "moved") if moved else shutil.rmtree(out)
            shutil.copytree(KEPT / "unfinished", out)
            (out / lock.LOCK).touch()
            theirs.update(contents(out))

    with before(Trainer, "step", displace):
        assert f"{out} or its .lock was moved or deleted" in refusal(verb, *training[1:], out)
    assert contents(out) == theirs
    assert saved_steps(tmp_path / "moved") == 4 * moved


@pytest.fixture
def answering(tmp_path):
    run = KEPT / "translation"
    lines = write_lines(tmp_path / "in", ["The cat sleeps."])
    a, b = (write_lines(tmp_path / name, ["earlier"]) for name in ("a", "b"))
    return {
        "translate": ["translate", run, "--input", lines, "--output", a, "--align", b],
        "align": ["align", run, "--input", lines, "--target", lines, "--output", a],
        "predict": ["predict", KEPT / "sentiment", "--input", lines, "--output", a],
        "inspect": ["inspect", run, "The cat.", "--out", a, "--json", b],
    }


@pytest.mark.parametrize("verb", ["translate", "align", "predict", "inspect"])
@pytest.mark.parametrize("stage", ["write", "finish"])
def test_an_output_that_cannot_be_written_leaves_the_earlier_ones(answering, tmp_path, verb, stage):
    earlier = contents(tmp_path)
    for name in [name for name in "ab" if tmp_path / name in answering[verb]]:

        def fail(draft, *_, name=name):
            if draft.path.name == name:
                fill_disk(draft)

        with before(files.Draft, stage, fail):
            assert f"{tmp_path / name}: No space left" in refusal(*answering[verb])
        assert contents(tmp_path) == earlier


@pytest.mark.parametrize("verb", ["translate", "align", "predict", "inspect"])
def test_no_output_replaces_a_runs_file_or_passes_for_an_archive(answering, tmp_path, verb):
    run, words = shutil.copytree(KEPT / "translation", tmp_path / "run"), answering[verb][:-1]
    (tmp_path / "link").symlink_to(run / folder.SETTINGS)
    earlier = contents(tmp_path)
    for path in (run / folder.WEIGHTS, run / folder.REPORT, tmp_path / "link"):
        assert f"belongs to the work in {run}" in refusal(*words, path)
    for name in ("out.txt.gz", "out.ZIP"):
        assert "gets plain text" in refusal(*words, tmp_path / name)
    assert contents(tmp_path) == earlier
    write_lines(tmp_path / folder.SETTINGS, ['{"editor.tabSize": 4}'])
    for path in (run / "mine.txt", tmp_path / folder.OUTPUTS):
        succeeds(*words, path)


def test_no_output_replaces_a_file_in_a_folder_that_is_read(tmp_path):
    graph = shutil.copytree(KEPT / "data" / "graph", tmp_path / "graph")
    words = "predict", KEPT / "graph", "--data", graph, "--input", KEPT / "data" / "ids.txt"
    earlier = contents(graph)
    assert "is in the folder of --data" in refusal(*words, "--output", graph / "nodes.csv")
    assert contents(graph) == earlier


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it writes to /dev/full")
def test_a_full_device_or_a_closed_pipe_ends_a_command_without_a_traceback(answering, tmp_path):
    words, earlier = answering["translate"], contents(tmp_path)
    assert "No space left on device (/dev/full)" in refusal(*words, "--output", "/dev/full")
    reader, writer = os.pipe()
    os.close(reader)
    done = command(*words, "--output", f"/dev/fd/{writer}")
    os.close(writer)
    assert (done.status, done.err) == (1, "")
    assert contents(tmp_path) == earlier


def status_of(*words):
    with pytest.raises(SystemExit) as ended:
        main([*map(str, words)])
    return ended.value.code


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it writes to /dev/full")
def test_a_full_standard_output_is_named(answering, capsys):
    with Path("/dev/full").open("w") as full, redirect_stdout(full):
        assert status_of(*answering["translate"][:4]) == 2
    assert "No space left on device (standard output)" in capsys.readouterr().err


def test_ctrl_c_keeps_its_status_when_it_has_also_ended_the_reader_of_a_pipe(training, tmp_path):
    reader, writer = os.pipe()

    def interrupt(trainer):
        os.close(reader)
        signal.raise_signal(signal.SIGINT)

    with os.fdopen(writer, "w") as pipe, redirect_stderr(pipe), before(Trainer, "step", interrupt):
        assert status_of(*training, tmp_path / "run") == 130
    assert saved_steps(tmp_path / "run") == 1


def test_a_replaced_output_keeps_its_permissions(answering, tmp_path):
    (tmp_path / "a").chmod(0o600)
    succeeds(*answering["align"])
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600
