import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.workbench import succeeds

# What bash does at a tab, with the words as it cuts them.
TAB = """
eval "$(_REGARD_COMPLETE=source_bash regard)"
COMP_WORDS=(regard compare -m gru : bahd) COMP_CWORD=5
PYTHONPROFILEIMPORTTIME=1 _regard_completion regard
echo "${COMPREPLY[@]}"
"""


@pytest.fixture
def offered(monkeypatch):
    def offered(*words):
        monkeypatch.setenv("_REGARD_COMPLETE", "complete_bash")
        monkeypatch.setenv("COMP_WORDS", "\n".join(["regard", *words]))
        monkeypatch.setenv("COMP_CWORD", str(len(words)))
        return succeeds().out.strip().splitlines()

    return offered


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["tr"], ["train", "translate"]),
        (["compare", "--see"], ["--seeds", "--seed"]),
        (["compare", "lang"], ["language"]),
        (["train", "-m", "tr"], ["transformer"]),
        (["train", "-m", "gpt", ":", "rope+ali"], ["rope+alibi"]),
        (["check", "'rope + slid"], ["rope + sliding-window"]),
        (["show", "kimi"], ["kimi-delta"]),
        (["bench", "sca"], ["scaling", "scan"]),
        (["train", "--precision", "b"], ["bfloat16"]),
        (["train", "--data", "mul"], ["multi30k"]),
        (["train", "--data", "hf", ":"], []),
        (["train", "--data", "hf", ":", "//"], []),
        (["translate", "--input", ""], []),  # The shell then offers files.
    ],
)
def test_a_tab_offers_commands_flags_and_names(offered, words, expected):
    assert offered(*words) == expected


def test_a_colon_is_followed_by_every_mechanism(offered):
    assert {"alibi", "bahdanau"} < set(offered("train", "-m", "gru", ":"))


def test_a_public_set_hides_no_file(offered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.tsv").touch()
    assert (offered("train", "--data", "m"), offered("train", "--data", "e")) == ([], ["etth1"])


def test_a_tab_runs_no_plugin(offered, tmp_path):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    assert offered("check", "--plugin", str(tmp_path / "mine.py"), "ali") == ["alibi"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not on PATH")
def test_bash_completes_a_model_without_loading_torch():
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    done = subprocess.run(["bash", "-c", TAB], env=environment, capture_output=True, text=True)
    assert done.stdout == "bahdanau\n"
    assert "regard.cli" in done.stderr and "torch" not in done.stderr
