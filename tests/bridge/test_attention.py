import copy

import pytest
import torch
from transformers.masking_utils import create_causal_mask

import regard
from regard.backends.dispatch import watch_backends, watch_calls
from regard.bridge.attention import attention
from tests.bridge.tiny import DECODERS, tokens, twins
from tests.harness import equal, plain, qkv

WEIGHTS = ("attentions", "encoder_attentions", "decoder_attentions", "cross_attentions")
PACKED = {"position_ids": torch.tensor([[0, 1, 2, 3, 4, 0, 1]]), "use_cache": False}


def agree(family, given, real=None):
    """In logits, weights and gradients, at the tokens that are `real`. Returns our calls."""

    def run(model):
        out = model(**given, output_attentions=True)
        rows = ... if real is None else real
        weights = [w.transpose(1, 2)[rows] for name in WEIGHTS for w in out.get(name, ())]
        assert len(weights) == (6 if family == "t5" else 2)
        loss = out.logits[rows].sin().mean() + sum(w.square().mean() for w in weights)
        gradients = torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
        return out.logits[rows], weights, gradients

    ours, eager = twins(family)
    with watch_backends() as used, watch_calls() as calls:
        equal(run(ours), run(eager))
    assert used == {"native"}
    return calls


def no_mask_was_written(calls):
    return all(call.sight.mask is None and call.bias is None for call in calls)


@pytest.mark.parametrize("padding", [None, "left", "right"])
@pytest.mark.parametrize("family", [*DECODERS, "bert", "distilbert"])
def test_a_model_equals_eager_and_needs_no_written_mask(family, padding):
    given = tokens(padding)
    assert no_mask_was_written(agree(family, given, given["attention_mask"].bool()))


@pytest.mark.parametrize("padding", [None, "left", "right"])
def test_t5_equals_eager_with_its_position_biases(padding):
    agree("t5", tokens(padding) | {"decoder_input_ids": tokens(time=5)["input_ids"]})


def test_vit_equals_eager():
    assert no_mask_was_written(agree("vit", {"pixel_values": torch.randn(2, 3, 8, 8)}))


@pytest.mark.parametrize("family", ["gpt2", "llama", "mistral", "gemma2"])
def test_packed_sequences_equal_eager_and_each_sequence_alone(family):
    ids, ours = tokens()["input_ids"], twins(family)[0]
    assert no_mask_was_written(agree(family, {"input_ids": ids} | PACKED))
    equal(ours(ids, **PACKED).logits[:, 5:], ours(ids[:, 5:]).logits)


def test_cumulative_lengths_keep_sequences_apart_even_with_a_cache():
    ids, (ours, eager), ends = tokens()["input_ids"][:1], twins("mistral"), torch.tensor([0, 5, 7])
    found = ours(ids, **PACKED | {"use_cache": True}, cu_seq_lens_q=ends, cu_seq_lens_k=ends)
    equal(found.logits, eager(ids, **PACKED).logits)
    with pytest.raises(regard.RegardError, match="cu_seq_lens_q and cu_seq_lens_k"):
        ours(ids[:, :6], cu_seq_lens_q=ends, cu_seq_lens_k=ends)


def test_a_decoder_can_be_made_bidirectional():
    for padding in (None, "right"):
        calls = agree("llama", tokens(padding) | {"is_causal": False})
        assert not any(call.sight.causal for call in calls)


def test_a_mask_of_the_users_own_may_be_float_or_boolean():
    ids, (ours, eager) = tokens()["input_ids"], twins("llama")
    allowed = (torch.rand(3, 1, 7, 7) < 0.5) | torch.eye(7, dtype=torch.bool)
    lowest = torch.finfo(torch.float32).min
    bias = torch.randn(3, 1, 7, 7).where(allowed, lowest)
    agree("llama", {"input_ids": ids, "attention_mask": bias})
    expected = eager(ids, attention_mask=torch.where(allowed, 0, lowest))
    equal(ours(ids, attention_mask=allowed).logits, expected.logits)


def test_a_change_that_a_model_makes_to_its_mask_counts():
    q, k, v = qkv(5)
    mask = create_causal_mask(twins("llama")[0].config, torch.zeros(2, 5, 1), None, None)
    mask[..., 4] = 0
    allowed = torch.ones(5, 5, dtype=torch.bool).tril() | (torch.arange(5) == 4)
    out, _ = attention(torch.nn.Module(), q, k, v, mask)
    equal(out.transpose(1, 2), plain(q, k, v, mask=allowed))


def test_without_a_mask_the_arguments_and_the_module_say_what_is_seen():
    (q, k, v), module = qkv(4, 6, kv_heads=2), torch.nn.Module()

    def found(**options):
        out, weights = attention(module, q, k, v, None, **options)
        assert weights is None
        return out.transpose(1, 2)

    equal(found(scaling=0.2), plain(q, k, v, scale=0.2))
    module.is_causal = True
    equal(found(), plain(q, k, v, causal=True))
    equal(found(is_causal=False), plain(q, k, v))
    equal(found(sliding_window=2), plain(q, k, v, causal=True, window=2))


def test_the_weights_are_those_applied_under_dropout_and_asking_changes_nothing():
    (q, k, v), results = qkv(9), []
    for asked in (True, False):
        torch.manual_seed(1)
        results.append(attention(torch.nn.Module(), q, k, v, None, 0.5, output_attentions=asked))
    (out, weights), (unasked, _) = results
    assert torch.equal(out, unasked)
    assert 0.4 < (weights == 0).float().mean() < 0.6
    equal(out.transpose(1, 2), weights @ v)


def test_what_regard_does_not_implement_is_refused_by_name():
    with pytest.raises(regard.RegardError, match="LlamaAttention passes block_indices"):
        twins("llama")[0](**tokens(), block_indices=torch.zeros(1))
    with pytest.raises(regard.RegardError, match="s_aux has shape"):
        attention(torch.nn.Module(), *qkv(3), None, s_aux=torch.zeros(2, 4, 3))


@pytest.mark.parametrize("reentrant", [True, False])
def test_gradient_checkpointing_finds_the_same_masks_and_dropout(reentrant):
    model, given, gradients = copy.deepcopy(twins("gpt2")[0]).train(), tokens("right"), []
    for _ in range(2):
        torch.manual_seed(1)
        model.zero_grad()
        model(**given, labels=given["input_ids"]).loss.backward()
        gradients.append([parameter.grad for parameter in model.parameters()])
        model.activation_checkpointing_enable({"use_reentrant": reentrant})
    equal(*gradients)


@pytest.mark.parametrize(
    "how",
    [{}, {"num_beams": 3}, {"cache_implementation": "static"}],
    ids=["greedy", "beams", "static"],
)
@pytest.mark.parametrize("family", [*DECODERS, "t5"])
def test_generation_from_left_padded_prompts_equals_eagers(family, how):
    options = {"max_new_tokens": 4, "return_dict_in_generate": True, "output_logits": True}
    given = tokens("left", 5)
    with watch_backends() as used:
        found, expected = (model.generate(**given, **options, **how) for model in twins(family))
    assert used == {"native"}
    assert torch.equal(found.sequences, expected.sequences)
    equal(found.logits, expected.logits)


def test_maps_are_named_by_module_and_a_new_pass_replaces_them():
    (ours, eager), given = twins("bert"), tokens("right")
    with regard.record(ours) as maps:
        ours(**given)
        logits = ours(**given).logits
    assert torch.equal(logits, ours(**given).logits)
    assert list(maps) == [f"bert.encoder.layer.{n}.attention.self" for n in range(2)]
    equal(tuple(maps.values()), eager(**given, output_attentions=True).attentions)


@pytest.mark.parametrize("cache", ["dynamic", "static"])
@pytest.mark.parametrize("family", [*DECODERS, "t5"])
def test_the_steps_of_generation_add_up_to_the_maps_of_one_pass(family, cache):
    ours, given = twins(family)[0], tokens()
    with regard.record(ours) as stepped:
        ours.generate(**given, max_new_tokens=2, cache_implementation=cache)
        read = ours.generate(**given, max_new_tokens=4, cache_implementation=cache)[:, :-1]
    with regard.record(ours) as whole:
        ours(**given, decoder_input_ids=read) if family == "t5" else ours(read)
    assert len(whole) == (6 if family == "t5" else 2)
    widths = {name: weights.shape[3] for name, weights in whole.items()}
    equal({name: weights[..., : widths[name]] for name, weights in stepped.items()}, whole)


@torch.no_grad()
def test_a_reordered_cache_starts_a_new_map():
    ours, ids = twins("llama")[0], tokens()["input_ids"]
    with regard.record(ours) as maps:
        cache = ours(ids[:, :5]).cache
        ours(ids[:, 5:6], cache=cache)
        assert {weights.shape for weights in maps.values()} == {(3, 4, 6, 6)}
        cache.reorder_cache(torch.tensor([2, 0, 0]))
        ours(ids[:, 6:], cache=cache)
        assert {weights.shape for weights in maps.values()} == {(3, 4, 1, 7)}


def test_recording_a_model_that_runs_its_own_attention_gets_a_hint():
    eager = twins("gpt2")[1]
    hint = pytest.warns(regard.RegardWarning, match='runs "eager".*attn_implementation="regard"')
    with hint, regard.record(eager) as maps:
        eager(**tokens())
    assert maps == {}
