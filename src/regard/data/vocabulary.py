"""Subwords, learned from the training text by byte-pair encoding."""

import json
from collections.abc import Iterable, Sequence

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

PAD, START, END = 0, 1, 2
SMALLEST = 3 + 256

# No subword crosses these cuts. Short words keep their apostrophe, as French elides them. Letters
# and signs never join, so no text can merge into the name of a special token.
_PIECES = r" ?\p{L}{1,2}['’]| ?[\p{L}\p{M}]+| ?\p{N}+| ?[^\s\p{L}\p{M}\p{N}]+|\s+(?!\S)|\s+"


class Vocabulary:
    """Built on bytes, so any text can be encoded and comes back as it was."""

    def __init__(self, serialised: str) -> None:
        self.serialised = serialised
        self._tokenizer = Tokenizer.from_str(serialised)

    @classmethod
    def learn(cls, texts: Iterable[str], size: int) -> "Vocabulary":
        """At most `size` entries; fewer if the text has no more pairs that occur twice."""
        tokenizer = Tokenizer(models.BPE())
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Prepend(" ")])
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(Regex(_PIECES), "isolated"),
                pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
            ]
        )
        tokenizer.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", 1, 0)])
        trainer = trainers.BpeTrainer(
            vocab_size=size,
            min_frequency=2,
            special_tokens=["<pad>", "<s>", "</s>"],
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        tokenizer.train_from_iterator(texts, trainer)
        # The special tokens keep their ids, but are no longer looked for in the text.
        settings = json.loads(tokenizer.to_str()) | {"added_tokens": []}
        return cls(json.dumps(settings, ensure_ascii=False))

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._tokenizer.encode_batch_fast(list(texts))]

    def decode(self, tokens: Sequence[int]) -> str:
        """Bytes that make no character become U+FFFD."""
        return self._tokenizer.decode(list(tokens))
