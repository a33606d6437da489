"""Sentences worked by hand, one or more for each rule of the grammar."""

import pytest

from regard.data.grammar import lexicon as lex
from regard.data.grammar.phrases import write
from regard.data.grammar.syntax import Clause, NounPhrase, Predicate, PrepositionalPhrase

HE = NounPhrase(None, lex.HE)
SHE = NounPhrase(None, lex.SHE)


def np(determiner, words, tail=None):
    *adjectives, noun = words.split()
    by_place = {lex.ADJECTIVES[a].precedes: lex.ADJECTIVES[a] for a in adjectives}
    return NounPhrase(determiner, lex.NOUNS[noun], by_place.get(True), by_place.get(False), tail)


def the(words, tail=None):
    return np(lex.THE, words, tail)


def the_plural(words, tail=None):
    return np(lex.THE_PLURAL, words, tail)


def does(verb, object=None, complement=None, *, adverb=None):
    return Predicate(lex.VERBS[verb], adverb, object, complement)


def is_(adjective, adverb=None):
    return Predicate(lex.BE, adverb, complement=lex.ADJECTIVES[adjective])


def pair(subject, predicate):
    return write([(None, Clause(subject, predicate))])


def cases(*rows):
    return [pytest.param(*row, id=row[-1]) for row in rows]


@pytest.mark.parametrize(
    ("phrase", "english", "french"),
    cases(
        (the("cat"), "the cat", "le chat"),
        (the("queen"), "the queen", "la reine"),
        (the("man"), "the man", "l'homme"),
        (the("school"), "the school", "l'école"),
        (the("egg"), "the egg", "l'œuf"),
        (the("young man"), "the young man", "le jeune homme"),
        (the("small white goat"), "the small white goat", "la petite chèvre blanche"),
        (the_plural("beautiful grey horse"), "the beautiful grey horses", "les beaux chevaux gris"),
        (the_plural("old tired woman"), "the tired old women", "les vieilles femmes fatiguées"),
        (np(lex.A, "orange"), "an orange", "une orange"),
        (np(lex.A, "fresh orange"), "a fresh orange", "une orange fraîche"),
        (np(lex.A, "Italian car"), "an Italian car", "une voiture italienne"),
        (np(lex.THIS, "hotel"), "this hotel", "cet hôtel"),
        (np(lex.THIS, "church"), "this church", "cette église"),
        (np(lex.THIS, "beautiful hotel"), "this beautiful hotel", "ce bel hôtel"),
        (np(lex.A, "old man"), "an old man", "un vieil homme"),
        (np(lex.A, "old king"), "an old king", "un vieux roi"),
        (the("new student"), "the new student", "le nouvel étudiant"),
        (the_plural("old man"), "the old men", "les vieux hommes"),
        (np(lex.MY, "shirt"), "my shirt", "ma chemise"),
        (np(lex.MY, "scarf"), "my scarf", "mon écharpe"),
        (np(lex.HIS, "shelf"), "his shelf", "son étagère"),
        (np(lex.HIS, "new shelf"), "his new shelf", "sa nouvelle étagère"),
        (np(lex.HER, "brother"), "her brother", "son frère"),
        (np(lex.SOME, "black cat"), "some black cats", "des chats noirs"),
        (np(lex.SOME, "small cat"), "some small cats", "de petits chats"),
    ),
)
def test_noun_phrases(phrase, english, french):
    written = pair(HE, does("see", phrase))
    assert (written.source, written.target) == (f"He sees {english}.", f"Il voit {french}.")


@pytest.mark.parametrize(
    ("preposition", "phrase", "french"),
    cases(
        (lex.AT, the("market"), "au marché"),
        (lex.AT, the("station"), "à la gare"),
        (lex.AT, the("hotel"), "à l'hôtel"),
        (lex.AT, the("old hotel"), "au vieil hôtel"),
        (lex.TO, the_plural("child"), "aux enfants"),
        (lex.NEAR, the("bridge"), "près du pont"),
        (lex.NEAR, the("church"), "près de l'église"),
        (lex.NEAR, np(lex.A, "tower"), "près d'une tour"),
        (
            lex.WITH,
            the("friend", PrepositionalPhrase(lex.OF, the_plural("king"))),
            "avec l'ami des rois",
        ),
    ),
)
def test_prepositions_contract(preposition, phrase, french):
    written = pair(SHE, does("speak", None, PrepositionalPhrase(preposition, phrase)))
    assert written.target == f"Elle parle {french}."


@pytest.mark.parametrize(
    ("predicate", "english", "french"),
    cases(
        (does("sleep", adverb=lex.NOT), "does not sleep", "ne dort pas"),
        (does("sing", adverb=lex.NEVER), "never sings", "ne chante jamais"),
        (does("walk", adverb=lex.SLOWLY), "walks slowly", "marche lentement"),
        (
            does("eat", the("cake"), adverb=lex.OFTEN),
            "often eats the cake",
            "mange souvent le gâteau",
        ),
        (does("love", the("dog"), adverb=lex.NOT), "does not love the dog", "n'aime pas le chien"),
        (
            does("eat", np(lex.A, "apple"), adverb=lex.NOT),
            "does not eat an apple",
            "ne mange pas de pomme",
        ),
        (
            does("buy", np(lex.SOME, "egg"), adverb=lex.NEVER),
            "never buys any eggs",
            "n'achète jamais d'œufs",
        ),
        (
            does("live", None, PrepositionalPhrase(lex.IN, np(lex.A, "house")), adverb=lex.NOT),
            "does not live in a house",
            "n'habite pas dans une maison",
        ),
        (is_("happy", lex.VERY), "is very happy", "est très heureuse"),
        (is_("old", lex.NOT), "is not old", "n'est pas vieille"),
        (does("say", None, Clause(HE, does("run"))), "says that he runs", "dit qu'il court"),
    ),
)
def test_predicates(predicate, english, french):
    written = pair(SHE, predicate)
    assert (written.source, written.target) == (f"She {english}.", f"Elle {french}.")


@pytest.mark.parametrize(
    ("subject", "predicate", "english", "french"),
    cases(
        (
            the_plural("woman", does("feed", the("dog"))),
            is_("tired"),
            "The women who feed the dog are tired.",
            "Les femmes qui nourrissent le chien sont fatiguées.",
        ),
        (
            the("car", Clause(the_plural("soldier"), does("drive"))),
            is_("white"),
            "The car that the soldiers drive is white.",
            "La voiture que les soldats conduisent est blanche.",
        ),
        (
            the_plural("cat", Clause(np(lex.A, "child"), does("watch"))),
            does("sleep", adverb=lex.NOT),
            "The cats that a child watches do not sleep.",
            "Les chats qu'un enfant regarde ne dorment pas.",
        ),
        (
            the("bear", is_("old")),
            does("wait"),
            "The bear that is old waits.",
            "L'ours qui est vieux attend.",
        ),
    ),
)
def test_agreement_crosses_a_relative_clause(subject, predicate, english, french):
    written = pair(subject, predicate)
    assert (written.source, written.target) == (english, french)


def test_conjunctions_and_commas():
    sings, dances = Clause(HE, does("sing")), Clause(SHE, does("dance"))
    written = write([(lex.IF, sings), (None, dances), (lex.BECAUSE, sings), (lex.BUT, dances)])
    assert written.source == "If he sings, she dances because he sings, but she dances."
    assert written.target == "S'il chante, elle danse parce qu'il chante, mais elle danse."


def test_links_follow_elision_negation_and_reordering():
    written = pair(the("man"), does("love", the("small black cat"), adverb=lex.NOT))
    assert written.source == "The man does not love the small black cat."
    assert written.target == "L'homme n'aime pas le petit chat noir."
    assert written.links == (
        ((0, 0), (1, 0), (2, 1), (3, 1), (3, 2), (4, 1), (5, 3), (6, 4), (7, 6), (8, 5))
    )


def test_links_follow_contraction():
    written = pair(HE, does("wait", None, PrepositionalPhrase(lex.NEAR, the("old famous bridge"))))
    assert written.source == "He waits near the famous old bridge."
    assert written.target == "Il attend près du vieux pont célèbre."
    assert written.links == ((0, 0), (1, 1), (2, 2), (2, 3), (3, 3), (4, 6), (5, 4), (6, 5))
