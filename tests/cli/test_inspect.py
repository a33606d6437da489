import io
import json
from pathlib import Path

import pytest

import regard
from tests.workbench import refusal, succeeds, train_language

SOURCE = "The cat sleeps."


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")


def test_it_prints_the_translation_and_its_alignment_and_writes_a_page(run):
    done, found = succeeds("inspect", run, SOURCE), regard.inspect(str(run), SOURCE)
    (page,) = Path("runs").iterdir()
    assert page.read_text("utf-8") == found.html()
    assert done.out.startswith(
        f"{SOURCE}\n→ {found.results[0]}\n\nCross layer 1, mean of 2 heads\n"
    )
    assert str(found.heat_map(width=120)) in done.out
    assert done.out.endswith(f"Page: {page}\n")


def test_flags_choose_the_map_that_is_printed_and_at_which_the_page_opens(run):
    flags = "--site", "encoder", "--layer", 1, "--head", 2, "--words", "--out", "p.html"
    done = succeeds("inspect", run, "The zebra.", "--target", "Le zèbre.", *flags)
    values, rows, _ = regard.inspect(run, "The zebra.").weights(1, 2, site="encoder", words=True)
    assert rows[1] == "zebra"
    row = ["zebra", *(f"{100 * weight:.0f}" for weight in values[1].tolist())]
    assert row in [line.split() for line in done.out.splitlines()]
    assert "→ Le zèbre. (given)" in done.out
    assert "view=map&site=encoder&layer=1&head=2&words=1" in Path("p.html").read_text("utf-8")


def test_texts_come_from_standard_input_and_from_a_file(language_run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"un\nchat\n")))
    Path("second.txt").write_text("été\n", "utf-16")
    done = succeeds("inspect", language_run, "-", "--input", "second.txt", "--json", "-")
    assert [each["text"] for each in json.loads(done.out)["inputs"]] == ["un\nchat", "été"]
    assert "Page: " in done.err


def test_attention_swaps_the_mechanism(language_run):
    succeeds("inspect", language_run, "un chat", "--attention", "sliding-window(2)", "--json", "m")
    (layer,) = json.loads(Path("m").read_text("utf-8"))["inputs"][0]["maps"]
    assert [weight > 0 for weight in layer["weights"][0][-1]] == [False] * 5 + [True] * 2


@pytest.mark.parametrize("flag", ["--to", "--prefix"])
def test_a_translators_flag_is_refused_by_name_for_another_model(language_run, flag):
    assert f"{flag} is for a translator" in refusal("inspect", language_run, "a", flag, "German")


def test_a_text_cannot_drive_the_terminal(language_run):
    done = succeeds("inspect", language_run, "\x1b[2J\x9b[red]\u202e\r")
    assert not set(done.out + done.err) & set("\x1b\x9b\u202e\r")
    assert "[red]" in done.out


def test_a_model_without_attention_gets_a_page_and_a_notice(text):
    run = train_language(text, Path("gru"), "gru(dim=8, context=16)").folder
    done = succeeds("inspect", run, "un chat", "--out", "p.html")
    assert "Notice: This model has no attention" in done.err
    assert "Next: " in done.out
    assert "no attention" in refusal("inspect", run, "un chat", "--layer", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "one input, or two texts, and got 0"),
        (("The", "cat", "sat"), "Put each in quotes"),
        (("-", "-"), "Standard input holds one text"),
        (("--input", "absent.txt"), "absent.txt"),
        (("--input", "a", "--out", "a"), "--input and --out are both a"),
        (("a", "--out", "absent/p.html"), "a folder that exists"),
        (("a", "--json", "."), "Cannot write ."),
        (("a", "--layer", 3), "no layer 3"),
        (("a", "--site", "self"), "encoder, decoder, cross"),
        (("a", "--system", "b"), "system is for a language model"),
        (("a " * 3000,), "this model reads at most"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(run, arguments, message):
    assert message in refusal("inspect", run, *arguments)
    assert not list(Path().iterdir())
