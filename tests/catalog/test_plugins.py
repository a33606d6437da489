import hashlib
import json
import shlex
from pathlib import Path

import pytest
import torch

import regard
from regard.catalog import plugins
from regard.studies.conformance import check
from regard.studies.describe.spec import describe_spec
from tests.harness import equal, qkv
from tests.plugins import examples, forget, in_a_new_project, plugin  # noqa: F401
from tests.workbench import refusal, succeeds, train

pytestmark = pytest.mark.usefixtures("in_a_new_project")
DOT = "def __call__(self, q, k): return q @ k.mT"


def test_the_guides_python_runs_and_its_fast_pattern_reaches_a_kernel():
    exec("\n".join(examples("python")), {"__name__": __name__})
    assert not [outcome for outcome in check("recent") if outcome.passed is False]
    site = describe_spec("recent", length=128).site
    assert (site.dispatch[0].chosen, site.cache_bytes_per_token) == (["native"], 0)


def test_the_guides_parts_compute_their_formulas():
    plugins.load("mine.py")
    q, k, v = qkv(14)
    apart = (torch.arange(14)[:, None] - torch.arange(14)).abs()
    scores = -torch.cdist(q, k).square() / (2 * 8**0.5) - 2 * (1 + apart).log()
    powers = scores.exp() * ((apart < 3) | (apart % 3 == 0))
    found = regard.attend(q, k, v, "distance + strided(3) + log-decay(2) + softmax-one")
    equal(found, powers / (1 + powers.sum(-1, keepdim=True)) @ v)


def test_the_guides_commands_run_and_a_run_asks_for_its_very_plugin(corpus):
    brief = ["--data", corpus, "--steps", 2, "--context", 16, "--batch-size", 2]
    brief += ["--split", "4000,100,100"]
    for line in examples("sh")[0].splitlines():
        words = [word.replace("gpt", "gpt(layers=1, dim=16)") for word in shlex.split(line)[1:]]
        succeeds(*words, *(brief if "-m" in words else []))
        forget()

    runs = json.loads(Path("runs/both/results.json").read_text("utf-8"))["runs"]
    assert "distance" in runs[1]["resolved"] and "tiled" in runs[1]["backends"]
    digest = hashlib.sha256(Path("mine.py").read_bytes()).hexdigest()
    assert json.loads(Path("runs/mine/settings.json").read_text("utf-8"))["plugins"] == [
        {"name": name, "file": "mine.py", "sha256": digest} for name in ("softmax-one", "strided")
    ]
    assert "Pass --plugin mine.py" in refusal("generate", "runs/mine", "The")
    assert not plugins._registered
    Path("mine.py").write_text(examples("python")[0].replace("= 6", "= 7"), "utf-8")
    assert "another version" in refusal("generate", "runs/mine", "The", "--plugin", "mine.py")


@pytest.mark.filterwarnings("ignore:.*length cap")
def test_a_translator_with_a_plugin_loads_only_once_the_user_has_loaded_that(corpus, tmp_path):
    plugins.load("mine.py")
    folder = train(corpus, tmp_path / "run", "gru(dim=16):distance", split="200,4,4").folder
    forget()
    with pytest.raises(regard.RegardError, match=r"uses distance, from the plugin mine\.py"):
        regard.load(folder)
    plugins.load("mine.py")
    assert len(regard.load(folder).translate(["The cat sleeps."], beam=2)) == 1


def test_a_stamp_names_only_the_parts_in_use_and_ignores_line_ends():
    plugins.load("mine.py")
    stamps = plugins.stamps("gpt(attention=log-decay + t5-bias(distance=9) + strided-not)")
    assert [stamp["name"] for stamp in stamps] == ["log-decay"]
    Path("mine.py").write_bytes(Path("mine.py").read_bytes().replace(b"\n", b"\r\n"))
    plugins.load("mine.py")
    assert plugins.stamps("log-decay") == stamps


@pytest.mark.parametrize(
    ("kind", "body", "message"),
    [
        ("regard.Score", ["def __call__(self, q, k) return q"], "line 5 (SyntaxError)"),
        ("regard.Scorer", [DOT], "line 4 (AttributeError)"),
        ("object", [DOT], "extends regard.Score, Pattern, Bias, Normalizer"),
        ("regard.Score", ["def forward(self, q, k): ..."], "odd must define __call__."),
        ("regard.Score", ["def __call__(q, k): ..."], "must define __call__(self, q, k)"),
        ("regard.Score", ["def __call__(self, q, k): return q @ kk"], "line 5 (NameError)"),
        ("regard.Score", ["def __call__(self, q, k): return q @ k"], "line 5 (RuntimeError)"),
        ("regard.Score", ["def __call__(self, q, k): return k @ q.mT"], "float32 [2, 4, 5, 3]"),
        ("regard.Score", ["def __call__(self, q, k): q @ k.mT"], "it returned nothing"),
        ("regard.Score", ["width: int", DOT], "give width a default"),
        ("regard.Score", ["note: str = 'Me 2026'", DOT], "could not save note"),
        ("regard.Score", ["paper: str = 'Me 2026'", DOT], "leave out the annotation"),
        ("regard.Pattern", ["stride: int = 2", "def allows(self, q, k): ..."], "the name stride"),
        ("regard.Score", ["w: torch.Tensor = torch.ones(3)", DOT], "could not save w"),
        ("regard.Score", ["uses = 'causal'", DOT], "Choose from: all, cross, decoder"),
        ("regard.Score", ["def __init__(self): self.w = 1", DOT], "neither __init__ nor weights"),
        ("regard.Score, torch.nn.Module", [DOT], "neither __init__ nor weights"),
        ("regard.Score", ["raise SystemExit(0)"], "line 5 (SystemExit)"),
        ("regard.Pattern", ["def allows(self, q, k): return q - k"], "True or False"),
        (
            "regard.Pattern",
            ["def allows(self, q, k): return k <= q", "def reach(self, q): return q * 0, q + 1"],
            "reach must return a list",
        ),
        ("regard.Bias", ["def __call__(self, h, q, k): return torch.ones(h)"], "float32 [4]"),
        ("regard.Normalizer", ["def __call__(self, s): return s.sum(-1)"], "each pair's weight"),
    ],
)
def test_a_mistake_in_a_plugin_gets_one_message_and_registers_nothing(kind, body, message):
    found = refusal("list", "--plugin", plugin(kind, *body))
    assert found.startswith("Error: The plugin odd.py failed") and message in found
    assert "odd" not in plugins.CATALOGUE


@pytest.mark.parametrize(("name", "message"), [("rope", "regard's own"), ("My Score", "hyphens")])
def test_a_name_that_is_taken_or_cannot_stand_in_a_spec_is_refused(name, message):
    assert message in refusal("list", "--plugin", plugin("regard.Score", DOT, name=name))


def test_a_missing_or_idle_file_is_refused():
    assert "Cannot read the plugin none.py" in refusal("list", "--plugin", "none.py")
    Path("idle.py").write_text("import regard")
    assert "registers nothing" in refusal("list", "--plugin", "idle.py")


def test_a_plugin_that_fails_later_gets_one_message_too():
    message = refusal("show", "strided(wide)", "--plugin", "mine.py")
    assert message.startswith("Error: The plugin mine.py failed at line 21 (TypeError)")


def test_a_name_that_two_files_register_gets_a_notice():
    other = plugin("regard.Score", DOT, name="distance")
    done = succeeds("list", "--plugin", "mine.py", "--plugin", other)
    assert "distance from odd.py replaces the one from mine.py" in done.err
