"""Tiny random models of transformers, each with "regard" and with "eager"."""

import copy
import functools

import torch
import transformers as hf

import regard

_TOKENS = {"vocab_size": 40, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None}
_SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
_BLOCKS = _SIZES | {"intermediate_size": 16}
_GROUPED = _TOKENS | _BLOCKS | {"num_key_value_heads": 2, "head_dim": 4}
_WINDOWED = _GROUPED | {"sliding_window": 3}
_CAPPED = {"attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 2}
_EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 2}
_T5 = {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 2, "num_heads": 4}
_MODELS = {
    "gpt2": ("CausalLM", _TOKENS | _SIZES | {"scale_attn_by_inverse_layer_idx": True}),
    "llama": ("CausalLM", _GROUPED),
    "mistral": ("CausalLM", _WINDOWED),
    "gemma2": ("CausalLM", _WINDOWED | _CAPPED),
    "gpt_oss": ("CausalLM", _WINDOWED | _EXPERTS),
    "bloom": ("CausalLM", _TOKENS | _SIZES),
    "bert": ("MaskedLM", _TOKENS | _BLOCKS),
    "distilbert": ("MaskedLM", _TOKENS | _SIZES | {"hidden_dim": 16}),
    "t5": ("Seq2SeqLM", _TOKENS | _T5 | {"decoder_start_token_id": 0}),
    "vit": ("ImageClassification", _BLOCKS | {"image_size": 8, "patch_size": 4}),
}
DECODERS = ["gpt2", "llama", "mistral", "gemma2", "gpt_oss"]


@functools.cache
def twins(family):
    """Ours and the eager one, with the same weights, in evaluation mode. Read only."""
    regard.register_transformers()
    head, settings = _MODELS[family]
    config = hf.AutoConfig.for_model(family, **settings)
    build = getattr(hf, f"AutoModelFor{head}").from_config
    with torch.random.fork_rng():
        torch.manual_seed(0)
        ours, eager = (
            build(copy.deepcopy(config), attn_implementation=name).eval()
            for name in ("regard", "eager")
        )
        for name, parameter in eager.named_parameters():
            scales = parameter.ndim == 1 and name.endswith("weight")
            torch.nn.init.normal_(parameter, float(scales), 0.3)
    ours.load_state_dict(eager.state_dict())
    return ours, eager


def tokens(padding=None, time=7):
    """Three rows, two of them padded on the "left" or the "right"."""
    real = torch.arange(time) < torch.tensor([[time], [time - 3], [time - 1]] if padding else time)
    real = real.expand(3, -1).flip(1) if padding == "left" else real.expand(3, -1)
    return {"input_ids": torch.randint(2, 40, (3, time)) * real, "attention_mask": real.long()}
