"""Write a tree in both languages, linking each French word to the English it comes from."""

from regard.data.corpus import Pair
from regard.data.grammar.lexicon import (
    AGES,
    AND,
    BE,
    BUT,
    MANNER,
    NEVER,
    NOT,
    SOME,
    A,
    Adjective,
    Kind,
    Word,
)
from regard.data.grammar.morphology import FUSIBLE, adjective_form, determiner_form, fuse
from regard.data.grammar.syntax import Clause, NounPhrase, Predicate, PrepositionalPhrase, Sentence


def write(sentence: Sentence) -> Pair:
    writer = _Writer()
    fronted = sentence[0][0] is not None
    for index, (conjunction, clause) in enumerate(sentence):
        if index and (fronted or conjunction in (AND, BUT)):
            writer.punctuate(",")
            fronted = False
        if conjunction:
            writer.word(conjunction)
        writer.clause(clause)
    writer.punctuate(".")
    return Pair(_text(writer.source), _text(writer.target), tuple(sorted(writer.links)))


def _text(words: list[str]) -> str:
    text = " ".join(words)
    return text[0].upper() + text[1:]


class _Writer:
    """Two sentences in the making. Each rule writes its English first, to learn the indices."""

    def __init__(self) -> None:
        self.source: list[str] = []
        self.target: list[str] = []
        self.links: list[tuple[int, int]] = []

    def english(self, word: str) -> int:
        self.source.append(word)
        return len(self.source) - 1

    def french(self, word: str, origin: int) -> None:
        target = self.target
        if target and target[-1] in FUSIBLE and (fused := fuse(target[-1], word)):
            target[-1] = fused
        else:
            target.append(word)
        self.links.append((origin, len(target) - 1))

    def punctuate(self, mark: str) -> None:
        self.source[-1] += mark
        self.target[-1] += mark

    def word(self, word: Word) -> None:
        origin = self.english(word.english)
        for part in word.french.split():
            self.french(part, origin)

    def clause(self, clause: Clause) -> None:
        self.noun_phrase(clause.subject)
        self.predicate(clause.predicate, clause.subject)

    def that_clause(self, clause: Clause) -> None:
        self.french("que", self.english("that"))
        self.clause(clause)

    def prepositional_phrase(self, phrase: PrepositionalPhrase) -> None:
        self.word(phrase.preposition)
        self.noun_phrase(phrase.object)

    def noun_phrase(self, phrase: NounPhrase, negated: bool = False) -> None:
        """Write a noun phrase; `negated` marks the direct object of a negated verb."""
        determiner, noun, before, after = (
            phrase.determiner,
            phrase.noun,
            phrase.before,
            phrase.after,
        )
        if determiner is None:
            self.french(noun.french[0], self.english(noun.english[0]))
            return
        feminine, plural = noun.feminine, determiner.plural

        start = self.english(determiner.english)
        before_at = after_at = start
        if before and after and before in AGES and after.gradable:  # "a tired old man"
            after_at = self.english(after.english)
            before_at = self.english(before.english)
        else:
            if before:
                before_at = self.english(before.english)
            if after:
                after_at = self.english(after.english)
        noun_at = self.english(noun.english[plural])
        if determiner is A and self.source[start + 1][0].lower() in "aeiou":
            self.source[start] = "an"
        elif determiner is SOME and negated:
            self.source[start] = "any"

        head = noun.french[plural]
        first = adjective_form(before, feminine, plural, head) if before else head
        # "pas de pomme", "pas de pommes", "de petites pommes".
        if (negated and determiner is A) or (determiner is SOME and (negated or before)):
            self.french("de", start)
        else:
            self.french(determiner_form(determiner, feminine, first), start)
        if before:
            self.french(first, before_at)
        self.french(head, noun_at)
        if after:
            self.french(adjective_form(after, feminine, plural), after_at)

        if phrase.tail:
            self.tail(phrase.tail, phrase)

    def tail(self, tail: PrepositionalPhrase | Predicate | Clause, head: NounPhrase) -> None:
        if isinstance(tail, Predicate):
            self.french("qui", self.english("who" if head.noun.kind in Kind.PERSON else "that"))
            self.predicate(tail, head)
        elif isinstance(tail, Clause):
            self.that_clause(tail)
        else:
            self.prepositional_phrase(tail)

    def predicate(self, predicate: Predicate, subject: NounPhrase) -> None:
        plural = subject.determiner is not None and subject.determiner.plural
        negated = predicate.adverb is NOT or predicate.adverb is NEVER
        self.verb_group(predicate, plural, negated)
        if predicate.object:
            self.noun_phrase(predicate.object, negated)

        complement = predicate.complement
        if isinstance(complement, PrepositionalPhrase):
            self.prepositional_phrase(complement)
        elif isinstance(complement, Adjective):
            form = adjective_form(complement, subject.noun.feminine, plural)
            self.french(form, self.english(complement.english))
        elif complement:
            self.that_clause(complement)

    def verb_group(self, predicate: Predicate, plural: bool, negated: bool) -> None:
        verb, adverb = predicate.verb, predicate.adverb
        if adverb is None:
            self.french(verb.french[plural], self.english(verb.english[plural]))
            return

        auxiliary_at = None
        if verb is BE or adverb in MANNER:
            verb_at = self.english(verb.english[plural])
            adverb_at = self.english(adverb.english)
        elif adverb is NOT:
            auxiliary_at = self.english("do" if plural else "does")
            adverb_at = self.english(adverb.english)
            verb_at = self.english(verb.english[1])
        else:
            adverb_at = self.english(adverb.english)
            verb_at = self.english(verb.english[plural])

        if negated:
            self.french("ne", adverb_at)
        self.french(verb.french[plural], verb_at)
        if auxiliary_at is not None:  # "does" carries the number that the French verb shows.
            self.links.append((auxiliary_at, len(self.target) - 1))
        self.french(adverb.french, adverb_at)
