import json
import re

import pytest

import regard
from tests.plugins import in_a_new_project, plugin  # noqa: F401
from tests.workbench import command, refusal, succeeds

pytestmark = pytest.mark.usefixtures("in_a_new_project")


def test_list_gives_every_entry_under_its_axis():
    rows = [line.split()[0] for line in succeeds("list").out.splitlines()[:-1] if line]
    entries = regard.mechanisms()
    assert [row for row in rows if row.islower()] == [entry.name for entry in entries]
    assert rows.index("Position") < rows.index("rope") < rows.index("Implementation")

    listed = json.loads(succeeds("list", "--json").out)
    for key in ("name", "axis", "paper", "causal", "cross", "cached"):
        assert [entry[key] for entry in listed] == [getattr(entry, key) for entry in entries]
    assert all(entry["formula"] and entry["paper"] for entry in listed)


def test_list_names_the_file_of_a_plugin():
    assert re.search(
        r"strided +causal full +plugin mine", succeeds("list", "--plugin", "mine.py").out
    )


def test_show_gives_formula_paper_cost_cache_pattern_and_backends():
    out = succeeds("show", "sliding-window(3) + sparsemax", "--length", 64, "--dim", 32).out
    for fact in ("|i - j| < window", "arXiv:1904.10509", "4,224", "after 64 tokens, and no more"):
        assert fact in out
    assert " ·" * 4 + "██" * 3 + " ·" * 17 in out.splitlines()
    assert re.search(r"Backend for a pass: tiled\n +native +declines: \w", out)


def test_show_gives_a_models_sites_and_sizes():
    out = succeeds("show", "transformer(preset=base):alibi", "--vocabulary", 37000).out
    assert "63,082,496 (63.1 million)" in out
    assert re.findall(r"Site (\w+): 6 layers\n +Spec .*alibi", out) == ["encoder", "decoder"]
    assert "Site cross" in out


@pytest.mark.parametrize("name", [e.name for e in regard.mechanisms() if e.axis == "domain"])
def test_show_gives_the_paper_and_a_cost_for_each_entry_of_the_domain_axis(name):
    out = succeeds("show", name).out
    assert "[domain]" in out and "Source" in out and re.search(r"FLOPs +\d", out)


@pytest.mark.parametrize(
    ("arguments", "heading"),
    [
        (["vit"], "vit, for the image task"),
        (["vit:divided-space-time"], "vit, for the video task"),
        (["linear"], "linear"),
        (["linear", "--task", "forecast"], "linear, for the forecast task"),
    ],
)
def test_a_name_with_several_meanings_is_shown_in_the_first_that_fits(arguments, heading):
    assert re.match(rf"{heading}(\n|\(| \+)", succeeds("show", *arguments).out)


def test_show_prints_json_on_request():
    facts = json.loads(succeeds("show", "lstm", "--task", "language", "--json").out)
    assert (facts["task"], facts["sites"], facts["cache_bytes"]) == ("language", [], 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "ropes"], "Did you mean rope"),
        (["show", "gptt"], "Did you mean gpt"),
        (["show", ""], "expected a name"),
        (["show", "rope:alibi"], "needs an architecture"),
        (["show", "rope + latent"], "cannot combine"),
        (["show", "rope", "--vocabulary", 9], "Only a model"),
        (["show", "rope", "--length", 10**6], "at most"),
        (["show", "rope", "--heads", 0], "heads must be"),
        (["show", "gpt", "--dim", 8], "go in its name"),
        (["show", "gpt", "--task", "poetry"], "Unknown task"),
        (["show", "gpt(preset=gpt2)", "--length", 2000], "1,024 positions"),
        (["show", "swin", "--length", 50], "do not fill"),
        (["show", "cbam", "--length", 50], "takes a grid"),
        (["show", "cbam + rope"], "Only a model joins"),
        (["show", "vit", "--length", 50], "vit(inputs=[3, 224, 224])"),
        (["show", "cnn", "--vocabulary", 9], "has no vocabulary"),
        (["check", "gpt:rope"], "not a model"),
        (["check", "rope", "--dim", 7, "--heads", 2], "7"),
    ],
)
def test_a_mistake_gets_one_message(arguments, message):
    assert message in refusal(*arguments)


def test_check_passes_a_sound_spec():
    out = succeeds("check", "causal + sliding-window(4)").out
    assert out.endswith("has all of the 8 properties that apply.\n") and "FAILED" not in out


def explained(*arguments):
    """The explanation of each property that fails."""
    done = command("check", *arguments)
    assert done.status == 1
    found = dict(re.findall(r"Failed: (.*)\n((?:  .*\n)+)", done.out))
    assert done.out.count("FAILED") == len(found)
    return {name: " ".join(text.split()) for name, text in found.items()}


def test_check_explains_a_leak_of_the_future():
    """Each key is centred on the mean of all of them, later ones included."""
    body = "def __call__(self, q, k): return q @ (k - k.mean(2, keepdim=True)).tanh().mT"
    failures = explained("causal + odd", "--plugin", plugin("regard.Score", body))
    text = failures["the future cannot change the past"]
    assert "a change from there on" in text and "lets later tokens reach earlier ones" in text


def test_check_explains_a_wrong_cache_offset():
    """The queries are numbered from 0 in every call."""
    body = [
        "def __call__(self, heads, query, key):",
        "    return -(torch.arange(query.shape[2])[:, None] - key).abs() / 4",
    ]
    failures = explained("causal + odd", "--plugin", plugin("regard.Bias", *body))
    text = failures["cached steps equal one pass"]
    assert "First at token 1 " in text and "A wrong offset" in text
    assert "the future cannot change the past" not in failures


def test_check_explains_ignored_padding():
    """The weights are divided by the number of keys, padding included."""
    body = "def __call__(self, scores): return scores.sigmoid() / scores.shape[-1]"
    failures = explained("cross + odd", "--plugin", plugin("regard.Normalizer", body))
    assert list(failures) == ["padding changes nothing"]
    assert "counts padding as tokens" in failures["padding changes nothing"]


def test_check_gives_the_line_of_an_exception():
    body = "def __call__(self, q, k):", "    assert q.shape[2] > 1", "    return q @ k.mT"
    failures = explained("cross + odd", "--plugin", plugin("regard.Score", *body))
    assert "odd.py, line 6 Error AssertionError" in failures["cached steps equal one pass"]


def test_check_writes_valid_json_for_a_result_that_is_not_finite():
    file = plugin("regard.Normalizer", "def __call__(self, scores): return scores * torch.nan")
    done = command("check", "cross + odd", "--json", "--plugin", file)
    outcomes = json.loads(done.out, parse_constant=pytest.fail)
    assert done.status == 1 and "must both be finite" in outcomes[0]["where"]
