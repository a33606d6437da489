import pytest
import torch

import regard
from regard import RegardError, RegardWarning
from tests.published import BERT, SST2, theirs, tiny

TEXTS = [
    "The cat sat on the [MASK].",
    "[MASK] fox [MASK]",
    "Le chat est [MASK] sur le tapis, près!",
]


def logits(folder, model, text):
    with torch.no_grad():
        return theirs(folder)(torch.tensor([model.tokenize(text).tokens])).logits[0]


def test_a_padded_batch_gets_the_labels_that_transformers_gives_each_text(hub):
    model = regard.load(hub / SST2)
    for text, found in zip(TEXTS, model.predict(TEXTS), strict=True):
        bad, good = logits(hub / SST2, model, text).softmax(0).tolist()
        assert found.probabilities == pytest.approx({"bad": bad, "good": good}, abs=1e-4)
        assert found.label == ("good" if good > bad else "bad")


def test_top_k_keeps_the_likeliest_labels(hub):
    model = regard.load(hub / SST2)
    (whole,), (top,) = model.predict(["cat"]), model.predict(["cat"], top_k=1)
    assert top.probabilities == {whole.label: whole.probabilities[whole.label]}


def test_each_mask_gets_the_words_that_transformers_finds_likeliest(hub):
    model = regard.load(hub / BERT)
    found = model.predict(TEXTS, top_k=3)[1]
    hidden = torch.tensor(model.tokenize(TEXTS[1]).tokens) == model.vocabulary.conventions.mask
    p = logits(hub / BERT, model, TEXTS[1]).softmax(1)[hidden]
    p[:, [not model.vocabulary.name_of(n) for n in range(p.shape[1])]] = 0
    assert len(found.words) == 2
    for words, shares, tokens in zip(found.words, *p.topk(3), strict=True):
        assert list(words) == [model.vocabulary.name_of(token) for token in tokens.tolist()]
        assert list(words.values()) == pytest.approx(shares.tolist(), abs=1e-4)


def test_a_long_text_is_cut_and_named(hub):
    model = regard.load(hub / SST2)
    with pytest.warns(RegardWarning, match="64 tokens, so it cut text 2 short"):
        _, long = model.predict(["cat", "cat " * 62 + "dog " * 9], batch_size=1)
    assert long == model.predict(["cat " * 62])[0]


def test_a_text_with_no_mask_is_named_and_only_such_texts_are_refused(hub):
    model = regard.load(hub / BERT)
    with pytest.warns(RegardWarning, match=r"no \[MASK\] in text 3,"):
        assert [len(p.words) for p in model.predict([TEXTS[0], " ", "cat"])] == [1, 0, 0]
    with pytest.raises(RegardError, match="fills in hidden words"):
        model.predict(["cat"])


def test_what_a_model_cannot_predict_is_refused(hub, tmp_path):
    with pytest.raises(RegardError, match="no head"):
        regard.load(tiny(tmp_path, "BertModel")).predict(["cat"])
    with pytest.raises(RegardError, match="a list"):
        regard.load(hub / SST2).predict("cat")
