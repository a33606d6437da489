"""Test sentences of each length, with every model's translation and alignment."""

from collections.abc import Iterable

from regard.data.corpus import Pair
from regard.results import Output, Sample
from regard.tasks.translation.scores import spans
from regard.tasks.translation.search import Searcher

_PER_BUCKET = 2


def samples(searchers: Iterable[tuple[str, Searcher]], test: list[Pair], beam: int) -> list[Sample]:
    """Picks by length alone, evenly through each bucket, so that no model is flattered."""
    chosen: list[Sample] = []
    for span in spans(test):
        ranked = sorted(span.members, key=lambda index: len(test[index].source.split()))
        places = {len(ranked) * (n + 1) // (_PER_BUCKET + 1) for n in range(_PER_BUCKET)}
        for pair in (test[ranked[place]] for place in sorted(places)):
            chosen.append(
                {
                    "from": span.first,
                    "to": span.last,
                    "source": pair.source,
                    "reference": pair.target,
                    "links": None if pair.links is None else [list(link) for link in pair.links],
                    "outputs": [],
                }
            )
    sources = [sample["source"] for sample in chosen]
    for model, searcher in searchers:
        found = searcher.run(sources, beam, align=searcher.aligner is not None)
        for sample, translation in zip(chosen, found, strict=True):
            weights = translation.alignment
            rows = None if weights is None else weights.double().round(decimals=3).tolist()
            sample["outputs"].append(Output(model=model, text=translation.text, alignment=rows))
    return chosen
