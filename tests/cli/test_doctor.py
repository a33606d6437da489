import json
from dataclasses import replace

import pytest
import torch

from regard.backends import dispatch, product
from regard.backends.native import library
from regard.studies import doctor
from regard.studies.bench import peers
from regard.studies.specimens.kernel_families import FAMILIES
from tests.workbench import python, succeeds

WITHOUT_KERNELS = """
import ctypes

load = ctypes.CDLL
def refuse(name, *rest, **options):
    if "regard_kernels" in str(name):
        raise OSError("no such library")
    return load(name, *rest, **options)
ctypes.CDLL = refuse

from regard.cli import main
main(["doctor"])
"""


def test_a_sound_installation_has_every_backend_and_kernel():
    found = json.loads(succeeds("doctor", "--json").out)
    assert all(check["usable"] for check in found["backends"])
    assert all(check["usable"] or "serves instead" in check["note"] for check in found["kernels"])
    tried = [name for name in dispatch.BACKENDS if name not in dispatch.ONLY_CUDA]
    assert [check["name"] for check in found["backends"]] == tried
    assert found["instruction_set"] == found["instruction_sets"][0] == library.instruction_set
    assert (found["threads"], found["devices"][0]) == (torch.get_num_threads(), "cpu")


@pytest.mark.parametrize("name", FAMILIES)
def test_each_familys_call_reaches_native_code(name, monkeypatch):
    monkeypatch.setattr(library, "instruction_set", "absent")
    monkeypatch.setattr(product, "TUNED", ("absent",))
    assert "KeyError: 'absent'" in doctor._tried(name, "native", FAMILIES[name])["note"]


def test_a_wrong_kernel_and_an_outdated_one_are_told_apart(monkeypatch):
    wrong = replace(FAMILIES["norm"], call=lambda: [torch.tensor(len(dispatch.forced()) / 1)])
    monkeypatch.setitem(FAMILIES, "norm", wrong)
    monkeypatch.setitem(FAMILIES, "edges", replace(FAMILIES["edges"], loaded=dict))
    out = succeeds("doctor").out
    assert "differs from the reference" in out and "built from another version" in out


def test_a_missing_peer_and_too_many_threads_come_with_their_fixes(monkeypatch, tmp_path):
    monkeypatch.setitem(peers.PEERS, "no-such-peer", "scan")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(doctor, "_QUOTA", tmp_path / "cpu.max")
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    out = " ".join(succeeds("doctor").out.split())
    assert "pip install no-such-peer" in out and "Set OMP_NUM_THREADS=1." in out


def test_it_works_without_the_native_library():
    out = " ".join(python("-c", WITHOUT_KERNELS).stdout.decode().split())
    assert "native unusable: no such library" in out and "tiled works" in out
    assert "Instruction set none" in out and "Install GCC or Clang" in out
