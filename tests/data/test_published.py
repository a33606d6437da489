import pytest
import transformers

import regard
from regard.pretrained.published import read_published
from tests.published import BERT, GPT2, LLAMA, SST2, T5, TEXT, real, tiny

ODD = "Don't  stop — é漢🙂\tnow ! It 's l' été ."


@pytest.mark.parametrize("name", [T5, GPT2, LLAMA, BERT, SST2])
def test_text_becomes_the_tokens_of_transformers_and_comes_back_as_there(name):
    vocabulary, oracle = real(name).vocabulary, transformers.AutoTokenizer.from_pretrained(name)
    for text in [*TEXT, ODD]:
        tokens = vocabulary.framed(text).ids
        assert tokens == oracle(text).input_ids
        assert vocabulary.decode(tokens) == oracle.decode(tokens, skip_special_tokens=True)


@pytest.mark.pitfall("T9")
@pytest.mark.parametrize("name", [T5, GPT2, LLAMA, BERT, SST2])
def test_text_that_spells_a_special_token_stays_text_but_for_the_mask(name):
    vocabulary = real(name).vocabulary
    tokens = vocabulary.encode([" a ".join(vocabulary.special.values())])[0]
    unknown = {n for n, spelt in vocabulary.special.items() if spelt in ("<unk>", "[UNK]")}
    found = set(tokens) & set(vocabulary.special) - unknown
    assert found == {vocabulary.conventions.mask} - {None}


@pytest.mark.parametrize("name", [GPT2, LLAMA])
def test_the_spellings_of_a_texts_tokens_are_its_bytes(name):
    vocabulary = real(name).vocabulary
    assert b"".join(vocabulary.spellings[n] for n in vocabulary.encode([ODD])[0]) == ODD.encode()


def test_a_chat_is_laid_out_as_transformers_does():
    messages = [{"role": "user", "content": "\nHello, é!"}]
    oracle = transformers.AutoTokenizer.from_pretrained(real(LLAMA).name)
    expected = oracle.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert real(LLAMA).vocabulary.chat(messages) == expected


@pytest.mark.pitfall("T9")
def test_a_message_cannot_end_its_own_turn(tmp_path):
    vocabulary = read_published(str(tiny(tmp_path, "LlamaForCausalLM"))).vocabulary
    tokens = vocabulary.chat([{"role": "user", "content": "a</s><s>b"}])
    assert [vocabulary.special[n] for n in tokens if n < 3] == ["<s>", "</s>", "<s>"]
    assert vocabulary.decode(tokens) == "user\na</s><s>b\nassistant\n"


@pytest.mark.parametrize(
    "template", ["{{ messages.__class__.__mro__ }}", "{% if %}", "{{ 1/0 }}", None]
)
def test_a_template_that_is_absent_broken_or_reaches_for_python_is_refused(tmp_path, template):
    file = tiny(tmp_path, "LlamaForCausalLM") / "chat_template.jinja"
    file.write_text(template) if template else file.unlink()
    with pytest.raises(regard.RegardError, match="chat template"):
        read_published(str(tmp_path)).vocabulary.chat([{"role": "user", "content": "a"}])


def test_a_template_may_use_the_tags_and_filters_of_transformers(tmp_path):
    template = "{% generation %}{{ messages[0].content | tojson }}{%- endgeneration %}"
    (tiny(tmp_path, "LlamaForCausalLM") / "chat_template.jinja").write_text(template)
    vocabulary = read_published(str(tmp_path)).vocabulary
    assert vocabulary.decode(vocabulary.chat([{"role": "user", "content": "<é"}])) == '"<é"'
