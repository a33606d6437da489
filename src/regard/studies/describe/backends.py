"""Which backends take a layer's calls, and why the others decline."""

from collections.abc import Sequence

from regard.backends import dispatch
from regard.report.describe.facts import Dispatch


def dispatch_of(work: str, calls: Sequence[dispatch.Work]) -> Dispatch:
    declined = {}
    for name in dispatch.BACKENDS:
        reasons = dict.fromkeys(filter(None, (dispatch.declines(name, call) for call in calls)))
        declined[name] = "; ".join(reasons) or None
    return Dispatch(work, list(dict.fromkeys(map(dispatch.choose, calls))), declined)


def joined(each: Sequence[Dispatch]) -> Dispatch:
    chosen = dict.fromkeys(name for one in each for name in one.chosen)
    reasons = {n: dict.fromkeys(one.declined[n] for one in each) for n in dispatch.BACKENDS}
    declined = {name: "; ".join(filter(None, why)) or None for name, why in reasons.items()}
    return Dispatch(each[0].work, list(chosen), declined)
