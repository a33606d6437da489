"""How finely a page keeps its numbers, and the sentences in which it says so."""

from dataclasses import dataclass

from regard.errors import counted
from regard.report import formats


@dataclass(frozen=True)
class Precision:
    """Bits for each kind of number. A kind with none is left out."""

    weights: int
    scores: int
    rollout: int
    qk: int
    vectors: int  # Values, and the tokens' states.
    previews: int = 8
    bias: int = 32


EXACT = Precision(weights=32, scores=32, rollout=32, qk=32, vectors=32, previews=32)
EXACT_UP_TO = 12_000_000  # Characters, as `blocks.size` counts them.
# A larger page takes the first of these that fits, or else the last.
ROUNDED = (
    Precision(weights=16, scores=16, rollout=16, qk=16, vectors=16),
    Precision(weights=16, scores=16, rollout=16, qk=16, vectors=8),
    Precision(weights=16, scores=16, rollout=8, qk=16, vectors=8),
    Precision(weights=8, scores=0, rollout=8, qk=16, vectors=8),
)
ROUNDED_UP_TO = 47_000_000

_NAMES = {
    "weights": ["stored weights"],
    "scores": ["stored scores"],
    "rollout": ["rollout"],
    "qk": ["queries", "keys"],
    "vectors": ["values", "tokens' vectors"],
    "previews": ["the small maps of all heads"],
}
_TREATMENTS = {
    16: "Rounded to 16 bits, which is within 0.002% of the largest number in the same row: {}.",
    8: "Rounded to 8 bits, which is within 0.8% of the largest number in the same row: {}.",
    0: "Left out, for size: {}.",
}


def statement(precision: Precision, kinds: set[str], errors: list[float], maps: int) -> list[str]:
    """`kinds` are those that the page stores, and `errors` those of the maps it recomputes."""
    if precision == EXACT:
        return ["Every number is stored as the model gave it, in 32 bits."]
    sentences = []
    if errors:
        sentences.append(
            f"The scores and weights of {len(errors)} of {counted(maps, 'layer')} are not "
            "stored, but recomputed here from queries and keys. Each such weight was checked "
            f"against the model's, and the largest difference is {max(errors):.1e}."
        )
    for bits, treatment in _TREATMENTS.items():
        treated = [kind for kind in _NAMES if kind in kinds and getattr(precision, kind) == bits]
        if treated:
            sentences.append(
                treatment.format(formats.listing([name for k in treated for name in _NAMES[k]]))
            )
    return sentences
