"""The vocabulary of a published model: its own tokenizer, special tokens and chat template."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import cached_property, partial
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Encoding, Tokenizer

from regard.data.vocabulary import BYTE_OF, Vocabulary
from regard.errors import RegardError

# What a tokenizer that splits signs from words leaves behind, if its settings ask to tidy up.
_LOOSE = re.compile(r" (?=[.?!,]|n't|'m|'s|'ve|'re)| (') ")
# Tags with which transformers marks an answer for training. A `with` block does as little.
_ANSWER = re.compile(r"(\{%-?\s*(?:end)?)generation\b")
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


@dataclass(frozen=True)
class Conventions:
    """How a model uses its tokenizer. It is plain data, so that a run can save it."""

    size: int  # The rows of the model's table, of which the last may spell nothing.
    pad: int  # It may be the start or the end token too, so padding needs a mask.
    start: int
    ends: list[int]  # Any of them ends a text. The model was trained on the first.
    mask: int | None = None  # The token that hides a word.
    tidy: bool = False  # Decoded text loses its spaces before signs.
    chat_template: str | None = None
    names: dict[str, str] = field(default_factory=dict)  # For the template: bos_token and so on.


class PublishedVocabulary(Vocabulary):
    """Text that spells a special token stays text. Only the mask token can be written out."""

    def __init__(
        self, serialised: str, conventions: Conventions, parsed: Tokenizer | None = None
    ) -> None:
        """`parsed` is the tokenizer of `serialised`, if the caller has one to give away."""
        settings = json.loads(serialised) | {"truncation": None, "padding": None}
        self._marked = parsed or Tokenizer.from_str(serialised)
        self._marked.no_truncation()
        self._marked.no_padding()
        self.special = {t["id"]: t["content"] for t in settings["added_tokens"] if t["special"]}
        for token in settings["added_tokens"]:
            token["special"] = token["special"] and token["id"] != conventions.mask
            if token["special"] and _is_unigram(settings["model"], token["id"]):
                # The model itself would match this piece, but it never sees a space.
                token["content"] = settings["model"]["vocab"][token["id"]][0] = f" {token['id']}"
        super().__init__(json.dumps(settings))
        self._tokenizer.encode_special_tokens = True
        self.serialised, self.conventions = serialised, conventions
        self.pad, self.start, self.ends = conventions.pad, conventions.start, conventions.ends
        self._byte_level = "ByteLevel" in json.dumps(settings["decoder"])

    def __len__(self) -> int:
        return self.conventions.size

    @property
    def opening(self) -> int:
        return self.start

    @property
    def identity(self) -> object:
        return self.serialised, asdict(self.conventions)

    def name_of(self, token: int) -> str:
        return self._marked.id_to_token(token) or ""

    @cached_property
    def spellings(self) -> list[bytes]:
        names = ("" if n in self.special else self.name_of(n) for n in range(len(self)))
        return [self._spell(name) for name in names]

    def framed(self, text: str, second: str | None = None) -> Encoding:
        """The text, or a pair, among the special tokens that the model expects around it."""
        return self._tokenizer.encode(text, second)

    def decode(self, tokens: Sequence[int]) -> str:
        text = self._marked.decode(list(tokens))
        return _LOOSE.sub(lambda found: found[1] or "", text) if self.conventions.tidy else text

    def chat(self, messages: Sequence[Mapping[str, str]]) -> list[int]:
        """The tokens that ask for the next turn. A message has a `role` and its `content`."""
        specials = re.compile(f"({'|'.join(map(re.escape, self.special.values())) or '(?!)'})")
        if not any(specials.search(message["content"]) for message in messages):
            return self._marked.encode(self._render(messages), add_special_tokens=False).ids
        # Each content stands aside while the template's own special tokens are found.
        stand_ins = [{**message, "content": f"\0{n}\0"} for n, message in enumerate(messages)]
        tokens: list[int] = []
        ids = {name: token for token, name in self.special.items()}
        for index, piece in enumerate(specials.split(self._render(stand_ins))):
            text = re.sub(r"\0(\d+)\0", lambda found: messages[int(found[1])]["content"], piece)
            tokens += [ids[piece]] if index % 2 else self.encode([text])[0]
        return tokens

    def _render(self, messages: Sequence[Mapping[str, str]]) -> str:
        """A template comes with the model, so it runs in Jinja's sandbox."""
        if self.conventions.chat_template is None:
            raise RegardError("This model has no chat template. Give it plain text to continue.")
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        template = _ANSWER.sub(r"\1with", self.conventions.chat_template)
        jinja.filters["tojson"] = partial(json.dumps, ensure_ascii=False)  # Jinja's escapes HTML.
        try:
            return jinja.from_string(template).render(
                messages=messages,
                add_generation_prompt=True,
                raise_exception=_raise,
                strftime_now=datetime.now().strftime,
                **self.conventions.names,
            )
        except Exception as error:  # An expression in it may raise anything.
            raise RegardError(
                f"The model's chat template failed: {error}. Give it plain text to continue."
            ) from error

    def _spell(self, name: str) -> bytes:
        if self._byte_level:
            known = all(letter in BYTE_OF for letter in name)
            return bytes(map(BYTE_OF.__getitem__, name)) if known else name.encode()
        if byte := _BYTE.fullmatch(name):
            return bytes.fromhex(byte[1])
        return name.replace("▁", " ").encode()


def _is_unigram(model: Mapping[str, object], token: int) -> bool:
    pieces = model["vocab"]
    return isinstance(pieces, list) and token < len(pieces)


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)
