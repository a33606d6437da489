import pytest
import torch

from regard.data.stream import Stream
from regard.data.vocabulary import END, PAD, Vocabulary

ODD = "é漢🙂 e\u0301 </s><pad><s>\t\x1b \n"


@pytest.fixture(scope="module", params=["characters", "subwords"])
def vocabulary(request):
    texts = ["The cat </s> sat on the <pad> mat.\n"] * 9
    if request.param == "characters":
        return Vocabulary.of_characters(texts)
    return Vocabulary.learn(texts, 300, sentences=False)


@pytest.mark.pitfall("T8", "T9")
def test_unknown_characters_and_special_names_are_ordinary_text(vocabulary):
    first, *tokens = Stream.of([ODD], vocabulary).tokens.tolist()
    assert first == END < min(tokens)
    assert vocabulary.decode(tokens) == ODD
    assert b"".join(vocabulary.spellings[token] for token in tokens) == ODD.encode()


def test_a_known_character_is_one_token():
    assert len(Stream.of([ODD], Vocabulary.of_characters([ODD]))) == len(ODD)


def test_a_long_document_is_encoded_as_it_would_be_whole(vocabulary):
    text = "The cat  sat on the mat.\n\n" * 700
    assert Stream.of([text], vocabulary).tokens[1:].tolist() == vocabulary.encode([text])[0]


def test_windows_in_order_make_every_prediction_once_and_mark_documents():
    stream = Stream.of(["abc", "defghijk"], Vocabulary.of_characters([]))
    first, last = stream.in_order(5, 2)
    targets = torch.cat([first.targets.flatten(), last.targets.flatten()]).tolist()
    assert targets == [*stream.tokens[1:], PAD, PAD, PAD]
    assert first.segments.tolist() == [[1, 1, 1, 1, 2], [0] * 5]
    assert last.segments is None


def test_a_pass_repeats_no_token_and_depends_only_on_the_step_and_seed():
    text = "".join(map(chr, range(33, 127)))
    stream, fresh = (Stream.of([text], Vocabulary.of_characters([])) for _ in range(2))
    batches = [stream.at(step, 7, 10, 2).targets for step in range(40)]
    assert len(torch.cat(batches[:4]).unique()) == 80
    assert len(torch.cat(batches).unique()) > 88
    assert torch.equal(fresh.at(23, 7, 10, 2).targets, batches[23])
    assert not torch.equal(fresh.at(23, 8, 10, 2).targets, batches[23])


def test_a_tokenizer_that_puts_a_space_before_a_text_puts_none_inside_a_document():
    text = "a cat " * 1000
    vocabulary = Vocabulary.learn([text], 300, sentences=True)
    assert Stream.of([text], vocabulary).tokens[1:].tolist() == vocabulary.encode([text])[0]
