import pytest
import torch
from torch.nn.functional import one_hot, pad

import regard
from regard import RegardError, RegardWarning
from regard.data.vocabulary import END, SMALLEST, Vocabulary
from regard.models.state import State
from regard.models.translation.translator import Translator
from regard.tasks.translation.alignment import pharaoh
from regard.tasks.translation.search import Searcher
from regard.tasks.translation.trained import TranslationModel
from tests.workbench import BAHDANAU, GRU, TRANSFORMER, network_of

BYTES = Vocabulary.learn([], SMALLEST)
WORDS = Vocabulary.learn(["The cat sat. The dog ran!"] * 2, 300)


class Parrot(Translator):
    """Repeats its source, or else `script`, by attending to one token after another."""

    aligner = "attention"

    def __init__(self, vocabulary, script=None):
        super().__init__(len(vocabulary), 1)
        self.attention, self.script = regard.Attention("luong-dot", 300), script

    def encode(self, source, mask):
        script = source if self.script is None else torch.tensor([self.script] * len(source))
        return State(tensors={"mask": mask, "script": pad(script, (0, 999), value=END)})

    def decode(self, tokens, state):
        mask, places = state.tensors["mask"], torch.arange(tokens.shape[1]) + state.seen
        queries, keys = (
            one_hot(x % 300, 300).expand(len(mask), -1, -1) * 9.0
            for x in (places, torch.arange(mask.shape[1]))
        )
        self.attention(queries, keys, key_mask=mask)
        state.advance(tokens.shape[1])
        return one_hot(state.tensors["script"][:, places], len(self.table)) * 50.0

    def logits(self, features):
        return features


def parrot(vocabulary=WORDS, script=None, max_length=256):
    return TranslationModel(Parrot(vocabulary, script), vocabulary, max_length)


@pytest.mark.pitfall("T1", "T8", "T9")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "lines",
    [["a", "", "b"], ["é漢🙂"], ["a </s> b", "<pad> <s> c"], [""], []],
    ids=["T1", "T8", "T9", "only a blank", "nothing"],
)
def test_every_line_reaches_the_model_whole_and_keeps_its_place(lines):
    assert parrot().translate(lines, beam=2) == lines


@pytest.mark.pitfall("T7")
@pytest.mark.filterwarnings("error")
def test_a_long_line_is_translated_whole_by_its_sentences():
    lines = ["a", " ".join(["The cat sat.", "The dog ran!"] * 625), "b"]
    assert len(WORDS.encode(lines)[1]) == 5000
    assert parrot().translate(lines, beam=1) == lines


@pytest.mark.pitfall("T7")
def test_a_sentence_that_cannot_fit_gets_a_warning_with_its_line():
    lines = ["a", " ".join(["cat"] * 5000), "b"]
    with pytest.warns(RegardWarning, match="256 tokens.* line 2 in pieces"):
        assert parrot().translate(lines, beam=1) == lines


@pytest.mark.pitfall("G1", "G3")
def test_a_model_that_never_ends_is_cut_by_each_lines_own_cap_with_a_warning():
    model = parrot(script=WORDS.encode(["cat"])[0] * 600)
    with pytest.warns(RegardWarning, match="lines 1, 3, which stops at the length cap"):
        short, blank, long = model.translate(["cat", "", "cat " * 9], beam=1)
    assert set(short.split()) == {"cat"}
    assert len(blank) == 0 < len(short) < len(long)


def test_a_line_with_text_is_not_ended_before_its_first_token():
    network = Parrot(BYTES, [END])
    network.logits = lambda features: features + 9 * one_hot(torch.tensor(70), SMALLEST)
    assert Searcher(network, BYTES, 256).run(["cat"])[0].text == BYTES.decode([70])


@pytest.mark.pitfall("G5")
@pytest.mark.parametrize("break_", ["\n", "\r\n", "\x0b", "\x85", "\u2028", "\0"])
def test_a_line_break_from_the_model_becomes_a_space(break_):
    assert parrot(BYTES, BYTES.encode([f"a{break_}b\n"])[0]).translate(["x"], beam=1) == ["a b"]


@pytest.mark.pitfall("G5")
def test_half_a_character_from_the_model_is_still_valid_text():
    assert parrot(BYTES, BYTES.encode(["a漢"])[0][:-1]).translate(["x"], beam=1) == ["a\ufffd"]


@pytest.mark.pitfall("G1")
@pytest.mark.filterwarnings("ignore:.*length cap")
@pytest.mark.parametrize("beam", [1, 4])
def test_batch_size_and_order_do_not_show(run, pairs, beam):
    model, lines = regard.load(run), [pair.source for pair in pairs[:20]]
    expected = model.translate(lines, beam, batch_size=1)
    assert len(set(expected)) > 5
    assert model.translate(lines, beam, batch_size=7) == expected
    assert model.translate(lines[::-1], beam, batch_size=20) == expected[::-1]


@pytest.mark.parametrize("vocabulary", [BYTES, WORDS], ids=["bytes", "words"])
@pytest.mark.parametrize("line", ["The cat sat.", "é漢 🙂  x\ty", "The cat sat. The dog ran! " * 4])
def test_a_copy_aligns_each_word_with_itself(vocabulary, line):
    (found,) = parrot(vocabulary, max_length=20).searcher.run([line], beam=1, align=True)
    words = len(line.split())
    torch.testing.assert_close(found.alignment, torch.eye(words))
    assert pharaoh(found.alignment) == " ".join(f"{n}-{n}" for n in range(words))


def test_pharaoh_links_are_source_then_target():
    assert pharaoh(torch.tensor([[0.1, 0.2, 0.7], [0.6, 0.3, 0.1]])) == "0-1 2-0"
    assert pharaoh(torch.zeros(0, 0)) == ""


@pytest.mark.parametrize(
    "name",
    [BAHDANAU, "lstm(input_feeding=true):luong-dot", TRANSFORMER, "transformer:learned(12)"],
)
def test_an_alignment_has_a_row_for_each_word_even_at_the_length_cap(name):
    network = network_of(name, len(WORDS))
    cat = torch.tensor(WORDS.encode(["cat"])[0])
    network.logits = lambda x: one_hot(cat.expand(x.shape[:2]), len(WORDS))
    (found,) = Searcher(network, WORDS, 256).run(["The dog ran!"], beam=1, align=True)
    assert found.capped
    assert found.alignment.shape == (len(found.text.split()), 3)
    assert ((found.alignment.sum(1) > 0) & (found.alignment.sum(1) <= 1 + 1e-5)).all()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"lines": "The cat sat."}, "list of lines"),
        ({"lines": [None]}, "list of lines"),
        ({"beam": 0}, "beam"),
        ({"batch_size": 0}, "batch_size"),
        ({"length_penalty": -1}, "length penalty"),
        ({"align": True}, "no attention"),
    ],
)
def test_a_mistaken_argument_is_refused(arguments, reason):
    with pytest.raises(RegardError, match=reason):
        Searcher(network_of(GRU, len(WORDS)), WORDS, 256).run(**{"lines": ["a"]} | arguments)


@pytest.mark.filterwarnings("ignore:.*length cap")
def test_a_model_of_single_sentences_translates_each_of_a_line(run):
    model, sentences = regard.load(run), ["The dog sleeps.", "The king sings."]
    assert model.translate([" ".join(sentences)]) == [" ".join(model.translate(sentences))]


def test_a_control_code_inside_a_word_leaves_the_links_in_range():
    (found,) = parrot().searcher.run(["The\x1b dog\x7fran far"], beam=1, align=True)
    assert found.alignment.shape[1] == 3
