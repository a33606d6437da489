"""Draw sentences of a given length.

Every rule is told how many English words to fill and fills exactly that many, so long sentences
are as easy to come by as short ones.
"""

import random
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

from regard.data.corpus import Corpus, Pair
from regard.data.grammar import frames
from regard.data.grammar import lexicon as lex
from regard.data.grammar.frames import SHORTEST_COMPLEMENT, SHORTEST_NOUN_PHRASE, Frame, Slot
from regard.data.grammar.lexicon import Adjective, Determiner, Noun
from regard.data.grammar.phrases import write
from regard.data.grammar.syntax import Clause, NounPhrase, Predicate, PrepositionalPhrase, Sentence
from regard.errors import RegardError

T = TypeVar("T")

_BUCKETS = (range(3, 11), range(11, 21), range(21, 31), range(31, 41), range(41, 51))
_TRIES_PER_LENGTH = 20

# Sizes in English words.
_LONGEST_CORE = 4  # "the small black cat"
_SHORTEST_TAIL = 3  # "that she reads"
_LONGEST_SUBJECT = 14
_LONGEST_CLAUSE = 22

_FRONTED = (lex.WHEN, lex.WHILE, lex.IF)
_JOINING = (lex.AND, lex.BUT, lex.BECAUSE, lex.WHILE)
_JOINING_EVENTS = (*_JOINING, lex.WHEN)


def generate(count: int, seed: int = 0) -> Corpus:
    """Generate `count` aligned English-French pairs with distinct sources, in random order.

    The English has 3 to 50 words, and a fifth of the pairs fall in each of the ranges 3-10,
    11-20, 21-30, 31-40 and 41-50.
    """
    if count < 0:
        raise RegardError(f"count must be 0 or more, but is {count}.")
    sampler = _Sampler(seed)
    pairs: dict[str, Pair] = {}
    for index in range(count):
        turn, bucket = divmod(index, len(_BUCKETS))
        lengths = _BUCKETS[bucket]
        length = lengths[turn % len(lengths)]
        tries = 0
        # There are only a few thousand three-word sentences, so a large corpus must move on.
        while (
            pair := write(sampler.sentence(length + tries // _TRIES_PER_LENGTH))
        ).source in pairs:
            tries += 1
        pairs[pair.source] = pair
    shuffled = sorted(pairs.values(), key=lambda _: sampler.random())
    return Corpus("generated English-French", shuffled, generated=True)


class _Sampler:
    def __init__(self, seed: int) -> None:
        # Python keeps only `random()` the same across versions, not `choice` or `shuffle`.
        self.random = random.Random(seed).random
        self.used: set[object] = set()

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.random() * len(options))]

    def between(self, low: int, high: int) -> int:
        return low + int(self.random() * (high - low + 1))

    def fresh(self, words: Sequence[T]) -> T:
        """Pick a word that the sentence has not used, if one is left."""
        word = words[int(self.random() * len(words))]
        if word in self.used:
            word = self.pick([other for other in words if other not in self.used] or words)
        self.used.add(word)
        return word

    def fresh_frame(self, options: Sequence[Frame]) -> Frame:
        frame = self.pick(options)
        if frame.verb in self.used:
            frame = self.pick(
                [other for other in options if other.verb not in self.used] or options
            )
        self.used.add(frame.verb)
        return frame

    def sentence(self, size: int) -> Sentence:
        self.used.clear()
        sizes = []
        while size > _LONGEST_CLAUSE or (size >= 9 and self.random() < 0.25):
            sizes.append(self.between(4, min(_LONGEST_CLAUSE, size - 5)))
            size -= sizes[-1] + 1  # One word goes to the conjunction.
        sizes.append(size)

        clauses = [self.clause(size) for size in sizes]

        sentence: Sentence = [(None, clauses[0])]
        for previous, clause in pairwise(clauses):
            events = frames.STATES.isdisjoint((previous.predicate.verb, clause.predicate.verb))
            if len(sentence) == 1 and self.random() < 0.2:
                sentence[0] = (self.fresh(_FRONTED if events else (lex.IF,)), previous)
                sentence.append((None, clause))
            else:
                sentence.append((self.fresh(_JOINING_EVENTS if events else _JOINING), clause))
        return sentence

    def clause(self, size: int) -> Clause:
        draw = self.random()
        if draw < 0.2 and size <= _LONGEST_SUBJECT + 2:
            # The adjective shows gender as well as number across the whole of the subject.
            rest = 2 if size < 6 else self.pick((2, 2, 3))
            subject = self.subject(frames.ANYTHING if size > 3 else frames.PERSON, size - rest)
            return Clause(subject, self.attribute(subject, rest))
        if draw < 0.25 and size >= 8:
            slot, subject_size = frames.THING, self.between(2, min(_LONGEST_SUBJECT, size - 4))
        elif draw < 0.33 and size >= 8 and self.used.isdisjoint(frames.REPORTING_VERBS):
            return self.report(size)
        else:
            slot, subject_size = frames.ANIMATE, self.between(1, min(_LONGEST_SUBJECT, size - 1))
        subject = self.subject(slot, subject_size)
        return Clause(subject, self.predicate(subject.noun, size - subject_size))

    def report(self, size: int) -> Clause:
        subject_size = self.between(1, 3)
        subject = self.subject(frames.PERSON, subject_size)
        verb = self.fresh(frames.REPORTING_VERBS)
        return Clause(subject, Predicate(verb, complement=self.clause(size - subject_size - 2)))

    def subject(self, slot: Slot, size: int) -> NounPhrase:
        if size == 1:
            return NounPhrase(None, self.fresh((lex.HE, lex.SHE)))
        return self.noun_phrase(slot, size)

    def noun_phrase(self, slot: Slot, size: int, negated: bool = False) -> NounPhrase:
        noun = self.fresh(slot.nouns)
        usage = frames.usage(noun)
        core = size
        if size > _LONGEST_CORE:
            core = min(self.pick((2, 2, 2, 2, 3, 3, 3, 4)), size - _SHORTEST_TAIL)
        elif size == _LONGEST_CORE and usage.animate and self.random() < 0.5:
            core = 2  # "the man who sleeps"

        before = after = None
        if core == 4:
            before = self.fresh(usage.before)
            after = self.fresh(frames.compatible(usage.after, before))
        elif core == 3 and self.random() < 0.45:
            before = self.fresh(usage.before)
        elif core == 3:
            after = self.fresh(usage.after)

        phrase = NounPhrase(None, noun, before, after)
        if size > core:
            phrase.tail = self.tail(phrase, size - core)
        phrase.determiner = self.determiner(phrase, slot, negated)
        return phrase

    def determiner(self, phrase: NounPhrase, slot: Slot, negated: bool) -> Determiner:
        noun, tail = phrase.noun, phrase.tail
        plural = self.random() < 0.4 and not slot.singular and len(noun.english) > 1
        definite = slot.definite
        if tail:
            # "a dog of the king" is poor English, and "pas de pomme que..." poor French.
            definite = definite or negated or isinstance(tail, PrepositionalPhrase)
        elif negated and not definite and not frames.usage(noun).kin and self.random() < 0.7:
            return lex.SOME if plural else lex.A  # "any" and "pas de" would be too rare to learn.
        return self.pick(frames.determiners(noun, plural, definite, tail is not None))

    def tail(self, head: NounPhrase, size: int) -> PrepositionalPhrase | Predicate | Clause:
        noun = head.noun
        usage = frames.usage(noun)
        draw = self.random()
        if size >= _SHORTEST_TAIL and usage.owned and draw < (0.6 if usage.kin else 0.2):
            return PrepositionalPhrase(lex.OF, self.noun_phrase(frames.OWNER, size - 1))
        if size < _SHORTEST_TAIL or draw > (0.45 if usage.animate else 0.85):
            if size in (3, 4) and (not usage.animate or self.random() < 0.25):
                return self.attribute(head, size - 1)
            if frames.frames_with_subject(noun, size - 1):
                return self.predicate(noun, size - 1)
        return self.object_relative(noun, size - 1)

    def object_relative(self, noun: Noun, size: int) -> Clause:
        # A subject too short for a clause of its own keeps three verbs from piling up.
        subject_size = min(self.pick((1, 2, 2, 2, 3, 3)), size - 1)
        if size in (3, 4) and self.random() < 0.7:
            subject_size = size - 1
        frame = self.fresh_frame(frames.frames_with_object(noun, size - subject_size))
        subject = self.subject(frame.subject, subject_size)
        return Clause(subject, self.fill(frame, None, size - subject_size))

    def attribute(self, subject: NounPhrase, size: int) -> Predicate:
        """Fill two or three words with "is", perhaps "not" or "very", and an adjective."""
        options = frames.usage(subject.noun).attributes
        said = subject.tail.complement if isinstance(subject.tail, Predicate) else None
        taken = (subject.before, subject.after, said if isinstance(said, Adjective) else None)
        adjective = self.fresh(frames.compatible(options, *taken))
        adverb = None
        if size == 3:
            adverb = lex.VERY if adjective.gradable and self.random() < 0.7 else lex.NOT
        return Predicate(lex.BE, adverb, complement=adjective)

    def predicate(self, subject: Noun, size: int) -> Predicate:
        frame = self.fresh_frame(frames.frames_with_subject(subject, size))
        return self.fill(frame, frame.object, size)

    def fill(self, frame: Frame, object_slot: Slot | None, size: int) -> Predicate:
        """Share `size` words among the verb, an adverb, the object and a complement."""
        size -= 1
        object_size = SHORTEST_NOUN_PHRASE if object_slot else 0
        if object_slot and not frame.needs_complement:
            room = size >= object_size + SHORTEST_COMPLEMENT
            has_complement = room and bool(frame.complements) and self.random() < 0.4
        else:
            has_complement = size >= SHORTEST_COMPLEMENT
        spare = size - object_size - has_complement * SHORTEST_COMPLEMENT

        adverb = None
        # With nothing else to lengthen, the adverb must take up exactly the spare words.
        wanted = self.pick((0, 0, 0, 0, 0, 0, 1, 2)) if object_slot or has_complement else spare
        if wanted == 1 and spare >= 1 and frame.adverbs:
            adverb = self.fresh(frame.adverbs)
            spare -= 1
        elif wanted == 2 and spare >= 2:
            adverb = lex.NOT
            spare -= 1 if frame.verb is lex.BE else 2

        predicate = Predicate(frame.verb, adverb)
        if object_slot:
            # A complement after an object's relative clause would seem to belong to that clause.
            extra = min(spare, self.between(0, 1)) if has_complement else spare
            negated = adverb is lex.NOT or adverb is lex.NEVER
            predicate.object = self.noun_phrase(object_slot, object_size + extra, negated)
            spare -= extra
        if has_complement:
            preposition, slot = self.pick(frame.complements)
            phrase = self.noun_phrase(slot, SHORTEST_NOUN_PHRASE + spare)
            predicate.complement = PrepositionalPhrase(preposition, phrase)
        return predicate
