import pytest
import torch
import transformers

import regard
from regard import RegardError
from regard.tasks.translation.alignment import pharaoh
from regard.tasks.translation.objective import TranslationObjective, collate
from tests.harness import equal
from tests.published import T5, real, theirs


@pytest.fixture(scope="module")
def t5():
    real(T5)
    return regard.load(T5)


@pytest.mark.filterwarnings("ignore::regard.RegardWarning")
def test_greedy_t5_gives_the_text_of_transformers_on_news(t5, shared_data, request):
    count = 200 if request.config.getoption("long") else 25
    lines = (shared_data / "newstest" / "newstest2013.eng").read_text("utf-8").split("\n")[:count]
    lines.sort(key=len)
    tokenizer, model, expected = transformers.AutoTokenizer.from_pretrained(T5), theirs(T5), []
    for first in range(0, len(lines), 25):
        texts = [f"translate English to French: {line}" for line in lines[first : first + 25]]
        batch = tokenizer(texts, return_tensors="pt", padding=True)
        written = model.generate(**batch, max_new_tokens=256, num_beams=1, do_sample=False)
        expected += tokenizer.batch_decode(written, skip_special_tokens=True)
    found = t5.translate(lines, beam=1)
    assert sum(a == b for a, b in zip(found, expected, strict=True)) >= 0.99 * count


def test_alignments_leave_the_prefix_out(t5):
    (found,) = t5.searcher.run(["The European economic zone"], beam=1, align=True)
    assert found.text == "La zone économique européenne"
    assert {"3-1", "2-2", "1-3"} <= set(pharaoh(found.alignment).split())
    equal(t5.searcher.align("The European economic zone", found.text), found.alignment)


@pytest.mark.pitfall("T8")
def test_a_line_with_characters_that_the_vocabulary_lacks_is_named(t5):
    with pytest.warns(regard.RegardWarning, match="characters of line 2, in"):
        t5.translate(["é", "A 漢 cat"], beam=1)


def test_the_loss_of_a_padded_batch_is_that_of_transformers_though_start_is_the_pad_token(hub):
    model, examples = regard.load(hub / T5), [([5, 6, 7], [8]), ([9], [10, 11, 12])]
    batch = collate(examples, model.vocabulary)
    loss = TranslationObjective(examples, [], 9, 0, 0.0, model.vocabulary).loss(
        model.network, batch
    )
    source = torch.tensor([[5, 6, 7, 1], [9, 1, 0, 0]])
    labels = torch.tensor([[8, 1, -100, -100], [10, 11, 12, 1]])
    equal(loss.plain / loss.count, theirs(hub / T5)(source, source != 0, labels=labels).loss, 1e-4)


@pytest.mark.parametrize(
    ("asked", "text"),
    [
        ({}, "translate English to French: cat"),
        ({"to": "de"}, "translate English to German: cat"),
        ({"to": "german"}, "translate English to German: cat"),
        ({"prefix": "summarize:"}, "summarize: cat"),
        ({"prefix": ""}, "cat"),
    ],
)
def test_the_prefix_is_chosen_by_language_or_given(hub, asked, text):
    assert regard.load(hub / T5, **asked).tokenize("cat").text == text


def test_a_prefix_that_cannot_work_is_refused(hub, run):
    for model, asked, reason in [
        (hub / T5, {"to": "es"}, "English to de, fr, and not to es"),
        (hub / T5, {"to": "de", "prefix": "x"}, "only one"),
        (hub / T5, {"prefix": "cat " * 300}, "Shorten"),
        (run, {"to": "de"}, "no languages"),
        (run, {"prefix": "x"}, "not trained to follow"),
    ]:
        with pytest.raises(RegardError, match=reason):
            regard.load(model, **asked).translate(["cat"])


def test_a_sentence_that_t5_drops_is_translated_by_itself(t5):
    line = "Hello! How are you? I am fine."
    (mended,), whole = t5.translate([line]), t5.vocabulary.decode(t5.searcher.whole(line).tokens)
    assert "bien" in mended and "bien" not in whole


def test_a_line_of_no_width_is_blank_and_half_a_character_is_refused(hub):
    model = regard.load(hub / T5)
    assert model.translate(["\u200b", " \ufeff"]) == ["", ""]
    with pytest.raises(RegardError, match="Character 2 of line 1"):
        model.translate(["a\ud800"])
