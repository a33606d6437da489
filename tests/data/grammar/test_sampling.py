"""Properties of a whole generated corpus."""

import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from regard.data.grammar import generate
from regard.data.grammar import lexicon as lex
from regard.errors import RegardError

COUNT = 10_000
VOWEL = "[aeiouéèêœh]"


@pytest.fixture(scope="module")
def pairs():
    return generate(COUNT).pairs


def words(text):
    return [word.strip(",.").lower() for word in text.split()]


def test_the_corpus_is_labelled_as_generated():
    corpus = generate(7)
    assert (corpus.name, corpus.generated, len(corpus.pairs)) == (
        "generated English-French",
        True,
        7,
    )


def test_a_negative_count_is_refused():
    assert generate(0).pairs == []
    with pytest.raises(RegardError, match="-1"):
        generate(-1)


def test_sources_are_distinct(pairs):
    assert len({pair.source for pair in pairs}) == len(pairs) == COUNT


def test_every_length_occurs_and_the_buckets_are_equally_full(pairs):
    lengths = [len(pair.source.split()) for pair in pairs]
    assert set(lengths) == set(range(3, 51))
    assert Counter((length - 1) // 10 for length in lengths) == dict.fromkeys(range(5), COUNT // 5)


def test_order_says_nothing_about_length(pairs):
    assert len({(len(pair.source.split()) - 1) // 10 for pair in pairs[:250:5]}) == 5


def test_the_vocabulary_is_small_and_no_word_is_rare(pairs):
    counts = Counter(word for pair in pairs for word in words(pair.source))
    assert 250 <= len(counts) <= 300
    assert min(counts.values()) >= counts.total() / 5000


def test_the_seed_alone_decides_the_corpus():
    script = "from regard.data.grammar import generate; print(ascii(generate(200, seed=3)))"
    for hash_seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        assert output.strip() == ascii(generate(200, seed=3))
    assert generate(200, seed=3) != generate(200, seed=4)


def test_the_same_english_always_has_the_same_french(pairs):
    # Whole long sentences never recur, but the clauses between their commas do.
    translations = {}
    repeats = 0
    for pair in pairs + generate(COUNT, seed=1).pairs:
        english, french = (
            text.lower().rstrip(".").split(", ") for text in (pair.source, pair.target)
        )
        for source, target in zip(english, french, strict=True):
            repeats += source in translations
            assert translations.setdefault(source, target) == target
    assert repeats > 100


def test_no_english_word_has_two_parts_of_speech():
    forms = [form for noun in lex.NOUNS.values() for form in noun.english]
    forms += [form for verb in lex.VERBS.values() for form in verb.english]
    forms += lex.ADJECTIVES
    assert len(set(forms)) == len(forms)


def test_both_sides_are_ordinary_written_text(pairs):
    for pair in pairs:
        for text in (pair.source, pair.target):
            assert re.fullmatch(r"[A-Z][\w']*(,? [\w']+)+\.", text)


@pytest.mark.parametrize(
    "mistake",
    [
        rf"\b(le|la|que|de|ne|ce|ma|sa) {VOWEL}",
        rf"\b(l|d|n|qu)'(?!{VOWEL})",
        rf"\b(cet|bel|vieil|nouvel) (?!{VOWEL})",
        rf"\b(un|le|ce|au|du|mon|son|notre|leur) (beau|vieux|nouveau) {VOWEL}",
        rf"\b(au|du) {VOWEL}",
        r"\b(à|de) (le|les)\b|\bde (de|des|du)\b|\bsi il\b",
        r"\b(pas|jamais) (un|une|des)\b",
        r"\b(pense|pensent|dit|disent) (pas|jamais)\b",
    ],
)
def test_the_french_never_makes_this_mistake(pairs, mistake):
    assert not re.search(mistake, "\n".join(pair.target for pair in pairs).lower())


def test_the_english_article_suits_the_next_word(pairs):
    text = "\n".join(pair.source for pair in pairs).lower()
    assert not re.search(r"\ba [aeiou]|\ban [^aeiou]", text)


def test_every_negation_has_both_its_halves(pairs):
    for pair in pairs:
        french = pair.target.lower()
        assert len(re.findall(r"\bne |\bn'", french)) == len(
            re.findall(r"\b(pas|jamais)\b", french)
        )


def test_content_words_seldom_repeat_within_a_sentence(pairs):
    entries = [*lex.NOUNS.values(), *(verb for verb in lex.VERBS.values() if verb is not lex.BE)]
    lemma = {form: entry.english[0] for entry in entries for form in entry.english}
    lemma |= {adjective.lower(): adjective for adjective in lex.ADJECTIVES}
    total = repeats = 0
    for pair in pairs:
        content = [lemma[word] for word in words(pair.source) if word in lemma]
        total += len(content)
        repeats += len(content) - len(set(content))
    assert repeats < 0.02 * total


def test_links_cover_every_word_and_stay_in_range(pairs):
    for pair in pairs:
        assert len(set(pair.links)) == len(pair.links)
        assert {i for i, _ in pair.links} == set(range(len(pair.source.split())))
        assert {j for _, j in pair.links} == set(range(len(pair.target.split())))


def test_links_join_known_words_to_their_translations(pairs):
    expected = {
        "man": {"homme", "l'homme", "d'homme"},
        "white": {"blanc", "blanche", "blancs", "blanches"},
        "old": {"vieux", "vieil", "vieille", "vieilles"},
        "who": {"qui"},
        "often": {"souvent"},
        "loves": {"aime"},
        "to": {"à", "au", "aux"},
        "near": {"près", "de", "du", "d'un", "d'une"},
    }
    found = {word: set() for word in expected}
    for pair in pairs:
        english, french = words(pair.source), words(pair.target)
        for i, j in pair.links:
            if english[i] in found:
                found[english[i]].add(french[j].removeprefix("qu'"))
    assert found == expected
