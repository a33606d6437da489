import os
import subprocess
import sys

import pytest
import torch

from tests.workbench import refusal, write_lines


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["show", "rope", "+", "alibi"], "no use for '+ alibi'. Put a spec or a text with spaces"),
        (["translate", "run", "test.en"], "no use for 'test.en'"),
        (["compare", "--out", ""], "--out is empty"),
        (["compare", "--data="], "--data is empty"),
        (["train", "--from", ""], "--from is empty"),
        (["evaluate", ""], "RUN is empty"),
        (["show", "gpt", "--vocabulary", 10**20], "--vocabulary is too large"),
        (["show", "rope", "--heads", 10**8], "dim must be 16,777,216 or less"),
    ],
)
def test_a_slip_gets_one_message_and_writes_nothing(tmp_path, words, message):
    assert message in refusal(*words)
    assert not list(tmp_path.iterdir())


def test_a_search_that_cannot_fit_in_memory_gets_one_message(run, tmp_path):
    source = write_lines(tmp_path / "in", ["The cat sleeps."])
    assert "beam" in refusal("translate", run, "--input", source, "--beam", 2**40)


def printed_to(descriptor):
    """The version waits in Python's buffer until the end, where a failure is hardest to meet."""
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    words = [sys.executable, "-m", "regard", "--version"]
    done = subprocess.run(words, stdout=descriptor, stderr=subprocess.PIPE, env=buffered, text=True)
    os.close(descriptor)
    return done.returncode, done.stderr


def test_a_pipe_that_its_reader_has_closed_ends_a_command_in_silence():
    reading, writing = os.pipe()
    os.close(reading)
    assert printed_to(writing) == (1, "")


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_output_that_cannot_be_written_gets_one_message():
    assert printed_to(os.open("/dev/full", os.O_WRONLY)) == (
        2,
        "Error: No space left on device (standard output).\n",
    )


def test_memory_that_runs_out_gets_one_message(monkeypatch):
    monkeypatch.setattr("regard.cli._run", lambda arguments: torch.empty(1 << 60, dtype=torch.int8))
    assert "more memory than there is" in refusal("show", "rope")
