import pytest
import torch

import regard
from regard import RegardError, RegardWarning
from regard.data.stream import Windows
from regard.data.vocabulary import END, SMALLEST, Vocabulary
from regard.models.architecture import Scale
from regard.models.language.model import LanguageModel
from regard.models.names import resolve
from regard.tasks.language.generation import Reader, window_start
from regard.tasks.language.objective import token_losses
from regard.tasks.language.trained import TextModel
from tests.catalogue import small
from tests.harness import equal, randomised
from tests.workbench import VOCABULARY, each_language_model, language_model, sentences

BYTES = Vocabulary.of_characters([])
PROMPTS = ["Le chat", "", "a", "é漢🙂"]


@pytest.fixture(scope="module")
def model(language_run):
    return regard.load(language_run)


class Reciter(LanguageModel):
    """Says its tokens, whatever it reads."""

    def __init__(self, tokens):
        super().__init__(SMALLEST, SMALLEST, 8)
        self.table.data, self.tokens = 99 * torch.eye(SMALLEST), iter(tokens)

    def _mix(self, x, mask, segments, past):
        return self.table[next(self.tokens)].expand_as(x)


@pytest.mark.pitfall("G4")
def test_the_edges_of_sampling_are_greedy_and_a_seed_repeats(model):
    greedy = model.generate(PROMPTS, 20, temperature=0)
    assert model.generate(PROMPTS, 20, top_k=1) == model.generate(PROMPTS, 20, top_p=1e-9) == greedy
    first, again, other = (model.generate(PROMPTS, 20, seed=seed) for seed in (1, 1, 2))
    assert greedy != first == again != other
    assert greedy[0][0] == model.vocabulary.decode([int(model(PROMPTS[0])[-1].argmax())])


@pytest.mark.pitfall("G1")
@pytest.mark.parametrize("settings", [{"temperature": 0}, {"seed": 3, "top_k": 9}], ids=str)
def test_neither_batch_size_nor_order_shows(model, pairs, settings):
    prompts = [f"{n}{pair.target[: n % 13]}" for n, pair in enumerate(pairs[:20])]
    alone = ["".join(model.stream(prompt, 20, **settings)) for prompt in prompts]
    assert len(set(alone)) > 1
    assert model.generate(prompts, 20, batch_size=7, **settings) == alone
    assert model.generate(prompts[::-1], 20, batch_size=20, **settings) == alone[::-1]


@pytest.mark.parametrize("seed", [None, 1])
def test_a_repeated_prompt_gets_other_texts(model, seed):
    assert len(set(model.generate(["Le"] * 4, 30, seed=seed))) == 4


def test_a_prefix_is_read_whole_even_while_it_is_written_or_the_window_moves():
    network, (tokens, _) = language_model("gpt:prefix-lm(7) + rope", context=8), sentences(20, 20)
    reader = Reader(network, [tokens[0, :2].tolist(), tokens[1, :5].tolist()])
    for step in range(12):
        for row, logits in zip(reader.rows, reader.logits(), strict=True):
            window = row[window_start(network, len(row)) :]
            assert min(len(row), 7) <= len(window) <= 8
            equal(logits, network.logits(network(torch.tensor([window])))[0, -1])
        reader.append(tokens[:, 5 + step].tolist())


def test_a_prompt_shorter_than_the_prefix_gets_a_notice():
    model = TextModel(language_model("gpt:prefix-lm(4)", vocabulary=SMALLEST), BYTES)
    with pytest.warns(RegardWarning, match="2 tokens.* prefix of 4"):
        model.generate(["ab", "abcd"], 1)


@pytest.mark.pitfall("C7")
@each_language_model
def test_past_the_context_each_row_reads_its_own_window(name):
    network, (tokens, _) = language_model(name, context=8), sentences(30, 30)
    reader = Reader(network, [tokens[0, :2].tolist(), tokens[1, :11].tolist()])
    for step in range(14):
        for row, logits in zip(reader.rows, reader.logits(), strict=True):
            window = row[window_start(network, len(row)) :]
            assert min(len(row), 5) <= len(window) <= 8 if "gpt" in name else window == row
            equal(logits, network.logits(network(torch.tensor([window])))[0, -1])
        reader.append(tokens[:, 11 + step].tolist())


@pytest.mark.pitfall("C1", "C3")
@pytest.mark.parametrize("name", [entry.name for entry in regard.mechanisms() if entry.causal])
def test_any_catalogue_name_generates_from_a_padded_batch_as_each_row_is_scored(name):
    settings = resolve(f"gpt:{small(name)}", Scale(32, 2, 0.0, 16), "language")
    network, (tokens, _) = randomised(settings.build(VOCABULARY)), sentences(14, 14)
    reader = Reader(network, [tokens[0, :3].tolist(), tokens[1, :11].tolist()])
    for step in range(3):
        logits = reader.logits()
        reader.append(tokens[:, 11 + step].tolist())
    for row, found in zip(map(torch.tensor, reader.rows), logits, strict=True):
        scored = token_losses(network, Windows(row[None, :-1], row[None, 1:], None))
        equal(-found.log_softmax(0)[row[-1]], scored[0, -1])


def test_a_prompt_longer_than_the_context_gets_a_notice(model):
    with pytest.warns(RegardWarning, match="40 tokens.* only the last 16"):
        long = model.generate(["abcd" * 10], 5, temperature=0)
    assert long == model.generate(["abcd" * 4], 5, temperature=0)


@pytest.mark.pitfall("G5", "T8")
def test_a_character_that_spans_tokens_is_streamed_whole_and_a_broken_one_is_marked():
    (tokens,) = BYTES.encode(["é漢🙂"])
    assert len(tokens) == 9
    assert list(TextModel(Reciter(tokens), BYTES).stream("", 9)) == ["é", "漢", "🙂"]
    assert list(TextModel(Reciter(tokens), BYTES).stream("", 7)) == ["é", "漢", "\ufffd"]
    assert TextModel(Reciter(tokens), BYTES).generate([""], 7) == ["é漢\ufffd"]


@pytest.mark.pitfall("T9")
def test_the_end_token_ends_a_text_and_its_name_does_not():
    tokens = [*BYTES.encode(["</s>a"])[0], END, *BYTES.encode(["more"])[0]]
    assert TextModel(Reciter(tokens), BYTES).generate(["<pad></s>"], 9) == ["</s>a"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [(("one",), "a list"), ((["a"], -1), "max_tokens"), ((["a\udce9"],), "Character 2")],
)
def test_a_mistake_is_named(model, arguments, reason):
    with pytest.raises(RegardError, match=reason):
        model.generate(*arguments)


@pytest.mark.parametrize(("spec", "start"), [("streaming-llm(6, 2)", 0), ("streaming-llm", 96)])
def test_a_streaming_cache_that_fits_the_context_is_never_read_afresh(spec, start):
    assert window_start(language_model(f"gpt:{spec}", context=8), 101) == start


def test_dynamic_scaling_is_kept_to_what_a_cache_can_serve():
    with pytest.raises(RegardError, match="trained=8"):
        language_model("gpt:rope-scaling(dynamic, trained=4)", context=8)
    assert language_model("gpt:rope-scaling(dynamic)", context=8).limit is None
    assert language_model("gpt:rope-scaling(dynamic) + quantized-kv", context=8).limit == 8
