import pytest
import torch

import regard
from regard import RegardError
from tests.published import GPT2, LLAMA, real, theirs, tiny


@pytest.mark.parametrize("name", [GPT2, LLAMA])
def test_a_greedy_batch_continues_each_prompt_as_transformers_does(hub, name):
    model, peer, prompts = regard.load(hub / name), theirs(hub / name), ["The cat sat on", "A", ""]
    found = model.generate(prompts, 8, temperature=0, chat=False)
    for prompt, text in zip(prompts, found, strict=True):
        tokens = torch.tensor([model.tokenize(prompt, chat=False).tokens])
        barred = model.vocabulary.unwritten or None
        written = peer.generate(tokens, max_new_tokens=8, suppress_tokens=barred)[
            0, len(tokens.T) :
        ]
        spelt = b"".join(model.vocabulary.spellings[token] for token in written)
        assert text == spelt.decode(errors="replace")


def test_any_of_several_end_tokens_ends_a_text(hub, tmp_path):
    model = regard.load(hub / LLAMA)
    first = int(model("The cat", chat=False)[-1].argmax())
    assert model.generate(["The cat"], 4, temperature=0, chat=False) != [""]
    ending = regard.load(tiny(tmp_path, "LlamaForCausalLM", eos_token_id=[1, first]))
    assert ending.generate(["The cat"], 4, temperature=0, chat=False) == [""]


@pytest.mark.parametrize("name", [GPT2, LLAMA])
def test_a_document_is_scored_after_the_start_token_as_transformers_scores_it(hub, name, tmp_path):
    (path := tmp_path / "text.txt").write_text(text := "The cat sat on the mat!", "utf-8")
    vocabulary = regard.load(hub / name).vocabulary
    tokens = torch.tensor([[vocabulary.start, *vocabulary.encode([text])[0]]])
    scored = regard.evaluate(hub / name, path)
    assert scored["tokens"] == tokens.shape[1] - 1
    expected = theirs(hub / name)(tokens, labels=tokens).loss.item()
    assert scored["metrics"]["loss"] == pytest.approx(expected, abs=1e-4)
    assert "overlap" not in scored


def test_a_prompt_is_a_message_only_for_a_model_with_a_template(hub):
    llama, gpt2 = regard.load(hub / LLAMA), regard.load(hub / GPT2)
    assert llama.tokenize("hi").text == "user\nhi\nassistant\n"
    assert llama.tokenize("hi", system="Be brief").text.startswith("system\nBe brief\nuser\nhi")
    assert llama.tokenize("hi", chat=False).text == gpt2.tokenize("hi").text == "hi"
    with pytest.raises(RegardError, match="no chat template"):
        gpt2.generate(["hi"], system="Be brief")
    with pytest.raises(RegardError, match="part of a chat"):
        llama.generate(["hi"], system="Be brief", chat=False)


def test_an_instruct_model_answers_and_stops():
    real(LLAMA)
    (answer,) = regard.load(LLAMA).generate(["What is the capital of France?"], 40, temperature=0)
    assert answer == "The capital of France is Paris."
