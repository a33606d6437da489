"""The grammar of specs and models. Text is parsed into terms, and never evaluated.

model    = term [":" spec]
spec     = term {"+" term}
term     = word ["(" [argument {"," argument}] ")"]
argument = [word "="] value
value    = number | "[" [value {"," value}] "]" | spec
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn, TypeVar

from regard.errors import RegardError

_TOKEN = re.compile(
    r"(?P<number>-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w-]))|(?P<word>\w[\w.-]*)|(?P<sign>\S)",
    re.ASCII,
)
_LONGEST, _DEEPEST, _LONGEST_NUMBER = 4000, 16, 40
T = TypeVar("T")


@dataclass(frozen=True)
class Term:
    name: str
    arguments: tuple[tuple[str | None, "Value"], ...] = ()  # A positional one has no key.


@dataclass(frozen=True)
class Sum:
    """A spec. A lone word is one too, until an argument's type says otherwise."""

    terms: tuple[Term, ...]


Value = int | float | Sum | tuple["Value", ...]


def parse_spec(text: str) -> Sum:
    parser = _Parser(text)
    return parser.finish(parser.spec())


def parse_model(text: str) -> tuple[Term, Sum | None]:
    parser = _Parser(text)
    return parser.finish((parser.term(), parser.spec() if parser.take(":") else None))


def first_name(text: str) -> str:
    """The name with which a spec or a model begins."""
    return _Parser(text).term().name


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:
            raise RegardError(f"A spec may have {_LONGEST:,} characters, not {len(text):,}.")
        self.text, self.tokens, self.at, self.depth = text, list(_TOKEN.finditer(text)), 0, 0

    def spec(self) -> Sum:
        terms = [self.term()]
        while self.take("+"):
            terms.append(self.term())
        return Sum(tuple(terms))

    def term(self) -> Term:
        name = self.take_kind("word") or self.fail("a name")
        return Term(name.lower(), self.sequence(self.argument, ")") if self.take("(") else ())

    def argument(self) -> tuple[str | None, Value]:
        if self.peek(1) != "=":
            return None, self.value()
        key = self.take_kind("word") or self.fail("an argument's name")
        self.take("=")
        return key.lower().replace("-", "_"), self.value()

    def value(self) -> Value:
        if number := self.take_kind("number"):
            if len(number) > _LONGEST_NUMBER:
                raise RegardError(
                    f"A number in a spec may have {_LONGEST_NUMBER} characters, and "
                    f"{number[:10]}... has {len(number):,}."
                )
            return int(number) if number.lstrip("-").isdigit() else float(number)
        return self.sequence(self.value, "]") if self.take("[") else self.spec()

    def sequence(self, item: Callable[[], T], close: str) -> tuple[T, ...]:
        self.depth += 1
        if self.depth > _DEEPEST:
            self.fail(f"at most {_DEEPEST} levels of brackets")
        items = []
        while not self.take(close):
            items.append(item())
            if self.peek() != close and not self.take(","):
                self.fail(f"',' or '{close}'")
        self.depth -= 1
        return tuple(items)

    def finish(self, result: T) -> T:
        return self.fail("'+' or the end") if self.peek() else result

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead][0] if self.at + ahead < len(self.tokens) else ""

    def take(self, sign: str) -> bool:
        found = self.peek() == sign
        self.at += found
        return found

    def take_kind(self, kind: str) -> str | None:
        if not self.peek() or self.tokens[self.at].lastgroup != kind:
            return None
        self.at += 1
        return self.peek(-1)

    def fail(self, wanted: str) -> NoReturn:
        where = "at its end"
        if self.peek():
            where = f"at character {self.tokens[self.at].start() + 1}, not {self.peek()!r}"
        raise RegardError(
            f"Cannot read {self.text!r}: expected {wanted} {where}. A spec looks like "
            "rope + sliding-window(256), and a model like transformer(layers=2):rope."
        )
