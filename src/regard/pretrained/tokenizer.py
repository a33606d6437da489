"""A checkpoint's tokenizer, and what its several settings files say of it."""

from typing import Any

from tokenizers import Tokenizer
from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer
from tokenizers.models import BPE

from regard.data.published import Conventions, PublishedVocabulary
from regard.errors import RegardError, warn
from regard.pretrained.family import Config
from regard.pretrained.hub import Repository

_TOKENIZER = "tokenizer.json"
_SETTINGS = "tokenizer_config.json", "generation_config.json", "chat_template.jinja"
_OF_ENCODERS = {
    "pad_token": "[PAD]",
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "mask_token": "[MASK]",
}


def read_vocabulary(repository: Repository, config: Config, task: str) -> PublishedVocabulary:
    settings, size = repository.json("tokenizer_config.json") or {}, config.count("vocab_size")
    serialised = _serialised(repository, settings, task)
    tokenizer = _parsed(repository, serialised, size)
    named = {key: _content(value) for key, value in settings.items() if key.endswith("_token")}
    names = {key: name for key, name in named.items() if isinstance(name, str)}
    # Byte pairs keep the text's own spaces, so there is nothing to tidy.
    keeps_spaces = isinstance(tokenizer.model, BPE)
    tidy = bool(settings.get("clean_up_tokenization_spaces")) and not keeps_spaces
    if task == "sentiment":
        pad, start, end, mask = (
            tokenizer.token_to_id(names.get(key, name)) for key, name in _OF_ENCODERS.items()
        )
        conventions = Conventions(size, pad or 0, start or 0, [end or 0], mask, tidy)
    else:
        pad, start, ends = _of_decoder(repository, config, size)
        template = _chat_template(repository, settings) if task == "language" else None
        conventions = Conventions(size, pad, start, ends, None, tidy, template, names)
    if files := [file for file in repository.unreached if file in _SETTINGS]:
        warn(
            f"The Hugging Face Hub cannot be reached, so {repository.name} runs without any "
            f"{' or '.join(files)} that it has. Load it once with a network to be sure."
        )
    return PublishedVocabulary(serialised, conventions, tokenizer)


def _serialised(repository: Repository, settings: dict[str, Any], task: str) -> str:
    serialised = repository.text(_TOKENIZER)
    if serialised is None and task == "sentiment":
        serialised = _from_word_list(repository, settings)
    if serialised is None:
        absent = RegardError(
            f"{repository.name} has no {_TOKENIZER}. Load its tokenizer in transformers once, and "
            "write that file with save_pretrained."
        )
        raise repository.lacking(absent)
    return serialised


def _parsed(repository: Repository, serialised: str, size: int) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_str(serialised)
    except Exception as error:  # The library raises nothing narrower.
        raise repository.damaged(_TOKENIZER, error) from error
    if tokenizer.get_vocab_size() > size:
        raise repository.damaged(_TOKENIZER, f"it has more tokens than the model's {size:,}")
    return tokenizer


def _of_decoder(repository: Repository, config: Config, size: int) -> tuple[int, int, list[int]]:
    """The tokens that pad, start and end a text."""
    generation = repository.json("generation_config.json") or {}
    ids = Config(config.model, {**config.values, **generation})
    ends = ids.get("eos_token_id")
    ends = ends if isinstance(ends, list) else [ends]
    pad = ids.get("pad_token_id", ends[0])
    start = ids.get("decoder_start_token_id", ids.get("bos_token_id", pad))

    def known(token: object) -> bool:
        return type(token) is int and 0 <= token < size

    if not all(map(known, (start, *ends))):
        raise repository.damaged("config.json", "its start or end token is not in its vocabulary")
    return pad if known(pad) else ends[0], start, ends


def _content(token: Any) -> Any:
    return token.get("content") if isinstance(token, dict) else token


def _chat_template(repository: Repository, settings: dict[str, Any]) -> str | None:
    template = settings.get("chat_template") or repository.text("chat_template.jinja")
    if isinstance(template, list):
        template = next((t["template"] for t in template if t.get("name") == "default"), None)
    return template


def _from_word_list(repository: Repository, settings: dict[str, Any]) -> str | None:
    """Many BERT models come with only their vocab.txt."""
    if (text := repository.text("vocab.txt")) is None:
        return None
    words = {word: n for n, word in enumerate(text.removesuffix("\n").split("\n"))}
    try:
        return BertWordPieceTokenizer(
            words,
            lowercase=settings.get("do_lower_case", True),
            strip_accents=settings.get("strip_accents"),
            handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        ).to_str()
    except TypeError as error:
        raise repository.damaged("vocab.txt", error) from error
