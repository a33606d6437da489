"""The tree of a sentence, which both languages share.

The nodes are not frozen: a corpus builds half a million, and frozen ones are slower to build.
"""

from __future__ import annotations

from dataclasses import dataclass

from regard.data.grammar.lexicon import Adjective, Determiner, Noun, Verb, Word


@dataclass(slots=True)
class NounPhrase:
    determiner: Determiner | None  # A pronoun has none.
    noun: Noun
    before: Adjective | None = None  # Named for their place in French.
    after: Adjective | None = None
    # "of the king", "who sleeps", or "that she reads", a clause that lacks its object.
    # With one tail at most, a relative clause can only belong to the nearest noun.
    tail: PrepositionalPhrase | Predicate | Clause | None = None


@dataclass(slots=True)
class PrepositionalPhrase:
    preposition: Word
    object: NounPhrase


@dataclass(slots=True)
class Predicate:
    verb: Verb
    adverb: Word | None = None  # "not" and "never" included.
    object: NounPhrase | None = None
    complement: PrepositionalPhrase | Adjective | Clause | None = None


@dataclass(slots=True)
class Clause:
    subject: NounPhrase
    predicate: Predicate


# Each clause with the conjunction that introduces it, if any.
Sentence = list[tuple[Word | None, Clause]]
