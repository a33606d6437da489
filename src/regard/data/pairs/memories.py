"""Translation memories, and which two of their languages make the pairs."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from regard.data.formats import format_of
from regard.data.pairs import po, tmx, xliff
from regard.data.pairs.columns import Wanted
from regard.data.pairs.entries import Entry, Found
from regard.data.pairs.markup import elements
from regard.data.pairs.sides import SOURCE, TARGET, language_of
from regard.data.pairs.units import UNTRANSLATED, Unit
from regard.data.ragged import Texts
from regard.data.shards import place_of
from regard.data.sources import File, listing
from regard.errors import RegardError, warn

Tags = Sequence[str]  # Those that count as one language, such as en-US and en-GB.
_ROOTS = {"tmx": tmx.units, "xliff": xliff.units}


def read_memories(files: Sequence[File], wanted: Wanted) -> Found:
    """The languages are known only at the end, so the units wait in a spool."""
    survey, place = _Survey(), place_of(files)
    kept = Texts.of(json.dumps(survey.noted(unit)) for file in files for unit in _units(file))
    if not kept:
        return Found((), ())
    sides = _named(survey, wanted, place) if wanted else _evident(survey, place)
    for tags in sides:
        if len(regions := [tag for tag in tags if "-" in tag]) > 1:
            warn(
                f"In {place}, {' and '.join(regions)} are read as one language. To keep to one, "
                "name it in --columns SOURCE,TARGET."
            )
    entries = (entry for unit in kept for entry in _entries(Unit(*json.loads(unit)), *sides))
    return Found([tags[0] for tags in sides], entries)


def _units(file: File) -> Iterator[Unit]:
    if format_of(file) == "po":
        return po.units(file)
    found = elements(file, (*tmx.TAGS, *xliff.TAGS))
    if (root := next(found).element.tag) not in _ROOTS:
        raise RegardError(
            f"{file.place} is XML, but its root is <{root:.40}> and not <tmx> or <xliff>. Export "
            "it as one of those, or save its pairs as TSV."
        )
    return _ROOTS[root](found)


class _Survey:
    """The languages of the units that it is shown."""

    def __init__(self) -> None:
        self.tags: dict[str, None] = {}
        self._sources = Counter[str]()
        self._apart: set[str] = set()  # Languages of which a unit has two regions.

    def noted(self, unit: Unit) -> Unit:
        """With its tags in one spelling."""
        texts = [(_spelt(tag), text) for tag, text in unit.texts]
        own = dict.fromkeys(tag for tag, _ in texts)
        self.tags |= own
        self._sources[_spelt(unit.source)] += 1
        if len(languages := Counter(map(language_of, own))) < len(own):
            self._apart |= {language for language, count in languages.items() if count > 1}
        return unit._replace(texts=texts)

    @property
    def declared(self) -> str:
        return self._sources.most_common(1)[0][0]

    def languages(self) -> list[Tags]:
        """The declared source comes first."""
        found: dict[str, list[str]] = {}
        for tag in self.tags:
            language = language_of(tag)
            found.setdefault(tag if language in self._apart else language, []).append(tag)

        def rank(tags: Tags) -> tuple[bool, bool]:
            return self.declared not in tags, language_of(self.declared) != language_of(tags[0])

        return sorted(found.values(), key=rank)


def _spelt(tag: str) -> str:
    language, *rest = tag.strip().replace("_", "-").split("-")
    return "-".join([language.lower(), *(s.upper() if len(s) < 4 else s.title() for s in rest)])


def _evident(survey: _Survey, place: str) -> list[Tags]:
    languages = survey.languages()
    if len(languages) > 2:
        raise RegardError(
            f"{place} has {len(languages)} languages: {_listed(languages)}. Choose two with "
            f"--columns SOURCE,TARGET, as in --columns {languages[0][0]},{languages[1][0]}."
        )
    if len(languages) < 2:
        return [languages[0] if languages else [SOURCE], [TARGET]]
    source, target = (tags[0] for tags in languages)
    if language_of(source) != language_of(survey.declared):
        warn(
            f"{place} names no source, so it is read as {source} to {target}. "
            f"--columns {target},{source} reverses it."
        )
    return languages


def _named(survey: _Survey, wanted: Wanted, place: str) -> list[Tags]:
    languages = survey.languages()
    source, target = sides = [_matching(name, languages) for name in wanted]
    if not source or not target or set(source) & set(target):
        raise RegardError(
            f"--columns does not match two languages of {place}, which has {_listed(languages)}. "
            "Give two of those, source first."
        )
    return sides


def _matching(name: str | int, languages: list[Tags]) -> Tags:
    """A name with a region takes that region alone, or a tag that has none."""
    if isinstance(name, int):
        return languages[name] if name < len(languages) else []
    if name in (SOURCE, TARGET) and len(languages) == 2:
        return languages[name == TARGET]
    tag = _spelt(name)
    if exact := [tags for tags in languages if tag in tags]:
        return [tag] if "-" in tag else exact[0]
    alike = [tags for tags in languages if language_of(tags[0]) == language_of(tag)]
    if len(alike) != 1:
        return []
    return [each for each in alike[0] if "-" not in tag or "-" not in each]


def _listed(languages: list[Tags]) -> str:
    return listing([tag or "(no name)" for tags in languages for tag in tags])


def _entries(unit: Unit, source: Collection[str], target: Collection[str]) -> Iterator[Entry]:
    """A unit may hold several translations into one language."""
    sources, targets = ([text for tag, text in unit.texts if tag in s] for s in (source, target))
    if unit.texts and not (sources and targets):
        yield UNTRANSLATED if sources else "blank source"
    elif unit.fault:
        yield unit.fault
    elif not any(sources):
        yield "blank source"
    elif not any(targets):
        yield UNTRANSLATED
    else:
        yield from ((next(filter(None, sources)), text) for text in targets if text)
