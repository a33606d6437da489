"""The words before a source that tell a model such as T5 what to do with it."""

from regard.data.published import PublishedVocabulary
from regard.errors import RegardError
from regard.tasks.fed import check_text
from regard.tasks.stored import Stored

_FROM_ENGLISH, _USUAL = "translation_en_to_", "fr"


def choose_prefix(stored: Stored, to: str | None = None, prefix: str | None = None) -> str:
    """`to` is a language's code or name. By default: the one it was fine-tuned with, or French."""
    if to is not None and prefix is not None:
        raise RegardError("--to and --prefix both say what the model is to do. Give only one.")
    if prefix is not None:
        return _checked(stored, prefix)
    tasks: dict[str, str] = stored.facts.get("prefixes", {})
    known = {t.removeprefix(_FROM_ENGLISH): p for t, p in tasks.items() if _FROM_ENGLISH in t}
    if to is None:
        return str(stored.facts.get("prefix", known.get(_USUAL, "")))
    for code, words in known.items():
        if str(to).casefold() == code or f" to {to}:".casefold() in words.casefold():
            return words
    if not known:
        raise RegardError(f"{stored.name} names no languages to choose from. Leave out --to.")
    raise RegardError(
        f"{stored.name} translates English to {', '.join(known)}, and not to {to}. Choose one of "
        "those, or give a --prefix of your own."
    )


def _checked(stored: Stored, prefix: object) -> str:
    if not isinstance(prefix, str):
        raise RegardError(f"prefix takes text, as in prefix='summarize:', not {prefix!r:.60}.")
    check_text(prefix, "the prefix")
    if prefix and not isinstance(stored.vocabulary, PublishedVocabulary):
        raise RegardError(f"{stored.name} was not trained to follow a prefix. Leave out --prefix.")
    return f"{prefix.strip()} ".lstrip()
