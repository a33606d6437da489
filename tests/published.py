"""Published models for tests: real ones by name, and tiny random ones written by transformers."""

import functools
import json

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from tokenizers.implementations import BertWordPieceTokenizer

import regard
from regard.pretrained.published import read_published

T5 = "google-t5/t5-small"
GPT2 = "distilbert/distilgpt2"
LLAMA = "HuggingFaceTB/SmolLM2-135M-Instruct"
BERT = "google-bert/bert-base-uncased"
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
VIT = "google/vit-base-patch16-224"

TEXT = [
    "translate English to French: The cat sat on the mat.",
    "Le chat est assis sur le tapis, près de la rivière!",
    "A quick brown fox jumps over the lazy dog: 1, 2, 3?",
]
CHAT = (
    "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
_TEXT_IDS = {"bos_token_id": 2, "eos_token_id": 1, "vocab_size": 320}
_BERT = {"vocab_size": 320, "max_position_embeddings": 64}
_TINY = {
    "T5": {
        **{"d_model": 24, "d_kv": 6, "num_heads": 4, "d_ff": 32, "num_layers": 2},
        **{"vocab_size": 320, "decoder_start_token_id": 0},
        "task_specific_params": {"translation_en_to_fr": {"prefix": TEXT[0][:29]}},
    },
    "GPT2": {"n_embd": 24, "n_head": 4, "n_layer": 2, "n_positions": 64, **_TEXT_IDS},
    "Llama": {
        **{"hidden_size": 24, "num_attention_heads": 4, "num_key_value_heads": 2},
        **{"intermediate_size": 32, "num_hidden_layers": 2, "max_position_embeddings": 64},
        **_TEXT_IDS,
    },
    "DistilBert": {"dim": 24, "n_heads": 4, "hidden_dim": 32, "n_layers": 2, **_BERT},
    "Bert": {
        **{"hidden_size": 24, "num_attention_heads": 4, "intermediate_size": 32},
        **{"num_hidden_layers": 2, **_BERT},
    },
    "ViT": {
        **{"hidden_size": 24, "num_attention_heads": 4, "intermediate_size": 32},
        **{"num_hidden_layers": 2, "image_size": 16, "patch_size": 4},
    },
}


@functools.cache
def real(name):
    """The model as regard reads it. The test is skipped if it cannot be had."""
    try:
        published = read_published(name)
        assert published.architecture.task == "image" or published.vocabulary
    except regard.RegardError as error:
        if "Hugging Face Hub" not in str(error) and "Cannot download" not in str(error):
            raise
        pytest.skip(str(error))
    return published


def theirs(name):
    config = transformers.AutoConfig.from_pretrained(name)
    kind = getattr(transformers, config.architectures[0])
    return kind.from_pretrained(name, attn_implementation="eager", dtype=torch.float32).eval()


def tiny(folder, kind, **settings):
    """Writes a checkpoint of a class such as "GPT2LMHeadModel", and returns its folder."""
    family = next(name for name in _TINY if kind.startswith(name))
    config = getattr(transformers, f"{family}Config")(**_TINY[family] | settings)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        model = getattr(transformers, kind)(config)
        for parameter in model.parameters():  # Zeros and ones hide mistakes.
            parameter.normal_(std=0.3)
    model.save_pretrained(folder)
    if family == "ViT":
        (folder / "preprocessor_config.json").write_text(json.dumps({"size": config.image_size}))
        return folder
    (folder / "tokenizer.json").write_text(_tokenizer(family), "utf-8")
    if family == "Llama":
        (folder / "chat_template.jinja").write_text(CHAT, "utf-8")
    return folder


def stand_ins(folder):
    """Tiny checkpoints in folders that have the real models' names."""
    tasks = {
        f"translation_en_to_{code}": {"prefix": f"translate English to {name}: "}
        for code, name in (("de", "German"), ("fr", "French"))
    }
    tiny(folder / T5, "T5ForConditionalGeneration", task_specific_params=tasks)
    tiny(folder / GPT2, "GPT2LMHeadModel", bos_token_id=1)
    tiny(folder / LLAMA, "LlamaForCausalLM")
    tiny(folder / BERT, "BertForMaskedLM")
    tiny(folder / SST2, "DistilBertForSequenceClassification", id2label={0: "bad", 1: "good"})
    tiny(folder / VIT, "ViTForImageClassification", num_labels=6)
    return folder


@functools.cache
def _tokenizer(family):
    if family.endswith("Bert"):
        words = BertWordPieceTokenizer()
        words.train_from_iterator(TEXT, 120, min_frequency=1, show_progress=False)
        return BertWordPieceTokenizer(words.get_vocab()).to_str()
    special = {"special_tokens": ["<pad>", "</s>", "<s>"], "show_progress": False}
    if family == "T5":
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.Metaspace(),
            decoders.Metaspace(),
        )
        tokenizer.post_processor = processors.TemplateProcessing("$A </s>", None, [("</s>", 1)])
        trainer = trainers.UnigramTrainer(vocab_size=120, unk_token="<s>", **special)
    else:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder, letters = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=300, initial_alphabet=letters, **special)
    tokenizer.train_from_iterator(TEXT, trainer)
    return tokenizer.to_str()
