"""Characters, or subwords learned from the training text by byte-pair encoding."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from random import Random
from types import MappingProxyType

from tokenizers import (
    Encoding,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    trainers,
)

PAD, START, END = 0, 1, 2
SMALLEST = 3 + 256
_SPECIAL = ["<pad>", "<s>", "</s>"]
_SAMPLE = 25_000_000  # Bytes of text. The learner holds every different word that it is given.

# No subword crosses these cuts. Short words keep their apostrophe, as French elides them. Letters
# and signs never join, so no text can merge into the name of a special token.
_PIECES = r" ?\p{L}{1,2}['’]| ?[\p{L}\p{M}]+| ?\p{N}+| ?[^\s\p{L}\p{M}\p{N}]+|\s+(?!\S)|\s+"

# The library writes each byte as a character: itself if it is visible, else one from U+0100 up.
_INVISIBLE = [*range(33), *range(127, 161), 173]
_LETTERS = [chr(256 + _INVISIBLE.index(b) if b in _INVISIBLE else b) for b in range(256)]
BYTE_OF = {letter: byte for byte, letter in enumerate(_LETTERS)}


def size_for(words: int) -> int:
    """Small enough that every subword is met often: Sennrich and Zhang (2019), section 3.2."""
    return min(max(int(round(4 * words**0.5, -3)), 1000), 32_000)


def sampled(texts: Iterable[str], size: int) -> Iterator[str]:
    """Of texts that hold `size` bytes, as many as a vocabulary needs: always the same ones."""
    random = Random(0)
    return (text for text in texts if random.random() * size < _SAMPLE)


class Vocabulary:
    """Built on bytes, so any text can be encoded and comes back as it was."""

    pad, start = PAD, START
    ends: Sequence[int] = (END,)
    special: Mapping[int, str] = MappingProxyType(dict(enumerate(_SPECIAL)))

    def __init__(self, serialised: str) -> None:
        self.serialised = serialised
        self._tokenizer = Tokenizer.from_str(serialised)

    @classmethod
    def learn(
        cls, texts: Iterable[str], size: int, sentences: bool = True, lower: bool = False
    ) -> "Vocabulary":
        """At most `size` entries; fewer if the text has no more pairs that occur twice.

        `sentences` get a space in front, so that their first word is spelt like any other. With
        `lower` they are read in lower case, and so do not come back as they were.
        """
        tokenizer = Tokenizer(models.BPE())
        tokenizer.decoder = decoders.ByteLevel()
        if sentences:
            opening = [normalizers.NFC(), normalizers.Prepend(" ")]
            tokenizer.normalizer = normalizers.Sequence(opening + [normalizers.Lowercase()] * lower)
            tokenizer.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", 1, 0)])
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(Regex(_PIECES), "isolated"),
                pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
            ]
        )
        trainer = trainers.BpeTrainer(
            vocab_size=size,
            min_frequency=2,
            special_tokens=_SPECIAL,
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        tokenizer.train_from_iterator(texts, trainer)
        # The special tokens keep their ids, but are no longer looked for in the text.
        settings = json.loads(tokenizer.to_str()) | {"added_tokens": []}
        return cls(json.dumps(settings, ensure_ascii=False))

    @classmethod
    def of_characters(cls, texts: Iterable[str]) -> "Vocabulary":
        """Each character of the texts is one token, into which its bytes merge."""
        alphabet = sorted({character for text in texts for character in set(text)})
        spelt = ("".join(_LETTERS[byte] for byte in c.encode()) for c in alphabet)
        merges = list(dict.fromkeys((s[:n], s[n]) for s in spelt for n in range(1, len(s))))
        names = [*_SPECIAL, *_LETTERS, *map("".join, merges)]
        tokenizer = Tokenizer(models.BPE({name: n for n, name in enumerate(names)}, merges))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.decoder = decoders.ByteLevel()
        return cls(tokenizer.to_str())

    @property
    def end(self) -> int:
        return self.ends[0]

    @property
    def opening(self) -> int:
        """What a language model reads before a document."""
        return self.end

    @property
    def dtype(self) -> str:
        """The narrowest of NumPy's types that holds a token."""
        return "uint16" if len(self) <= 1 << 16 else "int32"

    @property
    def identity(self) -> object:
        """Plain data that are equal only for vocabularies that encode alike."""
        return self.serialised

    @property
    def unwritten(self) -> list[int]:
        """The tokens that no output may hold."""
        return sorted({self.pad, self.start} - set(self.ends))

    def name_of(self, token: int) -> str:
        """As the tokenizer writes it."""
        return self._tokenizer.id_to_token(token) or ""

    @cached_property
    def spellings(self) -> list[bytes]:
        """The bytes of each token, which need not be whole characters. A special one has none."""
        names = map(self.name_of, range(len(_SPECIAL), len(self)))
        return [b""] * len(_SPECIAL) + [bytes(BYTE_OF[c] for c in name) for name in names]

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """With no special tokens."""
        encodings = self._tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def located(self, text: str) -> Encoding:
        """The same for one text, with each token's `offsets` in it."""
        return self._tokenizer.encode(text, add_special_tokens=False)

    def decode(self, tokens: Sequence[int]) -> str:
        """Bytes that make no character become U+FFFD."""
        return self._tokenizer.decode(list(tokens))
