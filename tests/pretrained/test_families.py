"""Each family against transformers: logits and attention weights, with padding and with caches."""

import pytest
import torch

import regard
from regard.backends.dispatch import watch_backends
from regard.models.names import resolve
from regard.models.text.encoder import Encoder
from regard.models.translation.translator import Translator
from regard.pretrained.published import read_published
from tests.published import BERT, GPT2, LLAMA, SST2, T5, TEXT, real, theirs, tiny

_YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16}
_LLAMA3 = _YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
TINY = [
    ("T5ForConditionalGeneration", {}),
    ("T5ForConditionalGeneration", {"d_kv": 5, "num_heads": 5, "num_decoder_layers": 3}),
    (
        "T5ForConditionalGeneration",
        {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False},
    ),
    ("GPT2LMHeadModel", {}),
    ("GPT2LMHeadModel", {"n_inner": 7, "activation_function": "gelu", "scale_attn_weights": False}),
    ("GPT2LMHeadModel", {"tie_word_embeddings": False}),
    ("LlamaForCausalLM", {}),
    ("LlamaForCausalLM", {"head_dim": 10, "attention_bias": True, "mlp_bias": True}),
    ("LlamaForCausalLM", {"num_key_value_heads": 4, "tie_word_embeddings": True}),
    ("LlamaForCausalLM", {"rope_parameters": {"rope_type": "linear", "factor": 2.0}}),
    ("LlamaForCausalLM", {"rope_parameters": _YARN | {"rope_theta": 50.0}}),
    ("LlamaForCausalLM", {"rope_parameters": _LLAMA3 | {"rope_theta": 50.0}}),
    ("BertForMaskedLM", {}),
    ("BertForSequenceClassification", {"num_labels": 3, "hidden_act": "relu"}),
    ("DistilBertForMaskedLM", {"sinusoidal_pos_embds": True}),
    ("DistilBertForSequenceClassification", {}),
]


def close(found, expected):
    """To 1e-4 of the largest number expected."""
    assert found.shape == expected.shape
    assert (found - expected).abs().max() <= 1e-4 * expected.abs().max()


def padded(rows, left=False):
    side = "left" if left else "right"
    pad = torch.nn.utils.rnn.pad_sequence
    tokens = pad([torch.tensor(row) for row in rows], True, padding_side=side)
    return tokens, pad([torch.ones(len(row), dtype=torch.bool) for row in rows], True, False, side)


def same_maps(maps, prefix, suffix, expected, queries):
    ours = [w for name, w in maps.items() if name.startswith(prefix) and name.endswith(suffix)]
    for found, wanted in zip(ours, expected, strict=True):
        close(found.transpose(1, 2)[queries], wanted.transpose(1, 2)[queries])


def as_translator(network, oracle, vocabulary):
    source, mask = padded(
        [vocabulary.framed(text[:n]).ids for text, n in zip(TEXT, (50, 9, 30), strict=False)]
    )
    target, real = padded([[0, *vocabulary.encode([TEXT[1][:n]])[0]] for n in (20, 30, 5)])
    expected = oracle(source, mask.long(), decoder_input_ids=target, output_attentions=True)
    with regard.record(network) as maps:
        close(network.logits(network(source, mask, target))[real], expected.logits[real])
    same_maps(maps, "encoder", "attention", expected.encoder_attentions, mask)
    same_maps(maps, "decoder", "attention", expected.decoder_attentions, real)
    same_maps(maps, "decoder", "cross", expected.cross_attentions, real)
    state, pieces = network.encode(source, mask), [target[:, :2], *target[:, 2:].split(1, 1)]
    with regard.record(network) as maps:
        steps = torch.cat([network.predict(piece, state) for piece in pieces], 1)
    close(steps[real], expected.logits[real])
    same_maps(maps, "decoder", "cross", expected.cross_attentions, real)
    same_maps(maps, "decoder", "attention", expected.decoder_attentions, real)


def as_language_model(network, oracle, vocabulary):
    tokens, mask = padded(vocabulary.encode([TEXT[0], TEXT[1][:14]]), left=True)
    positions = (mask.cumsum(1) - 1).clamp(min=0)
    expected = oracle(
        tokens, attention_mask=mask.long(), position_ids=positions, output_attentions=True
    )
    for sizes in ([tokens.shape[1]], [tokens.shape[1] - 2, 1, 1]):
        past = network.new_past() if sizes[1:] else None
        pieces = zip(tokens.split(sizes, 1), mask.split(sizes, 1), strict=True)
        with regard.record(network) as maps:
            found = torch.cat([network(x, real, past=past) for x, real in pieces], 1)
        close(network.logits(found)[mask], expected.logits[mask])
        same_maps(maps, "decoder", "attention", expected.attentions, mask)


def as_encoder(network, oracle, vocabulary):
    encodings = [vocabulary.framed("The cat [MASK].", TEXT[2][:17]), vocabulary.framed("A dog")]
    (tokens, mask), (types, _) = (
        padded([getattr(e, n) for e in encodings]) for n in ("ids", "type_ids")
    )
    given = {} if network.types is None else {"token_type_ids": types}
    expected = oracle(tokens, attention_mask=mask.long(), output_attentions=True, **given)
    with regard.record(network) as maps:
        found = network(tokens, mask, types)
    kept = mask if network.head == "words" else ...
    close(found[kept], expected.logits[kept])
    same_maps(maps, "encoder", "attention", expected.attentions, mask)


@torch.no_grad()
def equals_transformers(published):
    network = published.network()
    compare = as_encoder if isinstance(network, Encoder) else as_language_model
    compare = as_translator if isinstance(network, Translator) else compare
    with watch_backends() as used:
        compare(network, theirs(published.name), published.vocabulary)
    assert used == {"native"}


@pytest.mark.parametrize("name", [T5, GPT2, LLAMA, BERT, SST2])
def test_a_real_model_equals_transformers(name):
    equals_transformers(real(name))


@pytest.mark.parametrize(("kind", "settings"), TINY, ids=str)
def test_each_supported_setting_equals_transformers(tmp_path, kind, settings):
    published = read_published(str(tiny(tmp_path, kind, **settings)))
    equals_transformers(published)
    architecture = published.architecture  # A run saves its name.
    assert resolve(str(architecture), task=architecture.task).sized() == architecture
