import signal
import subprocess
import sys
from pathlib import Path

import pytest

import regard
from regard.backends.native import decode_launch, library


def test_there_is_a_decoder_for_every_instruction_set():
    assert list(decode_launch.DECODERS) == list(library.KERNELS) != []


@pytest.mark.parametrize(
    ("kernels", "size"),
    [({"unbuilt": None}, decode_launch._STEP.size), (library.KERNELS, 8)],
    ids=["no-decoder", "another-layout"],
)
def test_a_library_from_other_sources_is_not_called(monkeypatch, kernels, size):
    monkeypatch.setattr(library, "KERNELS", kernels)
    with pytest.warns(regard.RegardWarning, match="another version"):
        assert library.runners("decoder", size) == {}


@pytest.mark.pitfall("M6")
@pytest.mark.skipif(sys.platform != "linux", reason="other systems report the fault otherwise")
@pytest.mark.parametrize("kernel", ["decode", "linear", "int8"])
def test_no_access_outside_any_tensor(kernel):
    command = [sys.executable, "-m", f"tests.backends.native.guarded_{kernel}"]
    root = Path(__file__).parents[3]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert done.stdout.splitlines()[-1:] == ["overrun"], done.stderr
    assert done.returncode == -signal.SIGSEGV
