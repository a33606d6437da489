"""Which labelled nodes are for training, validation and testing."""

import hashlib
from collections import defaultdict

from regard.data.graphs.graph import Nodes
from regard.data.sizes import Sizes, part_sizes
from regard.errors import RegardError

_HELD_OUT = 0.2  # Of the labelled nodes, for each of validation and testing.


def split_nodes(
    nodes: Nodes, sizes: Sizes | None, valid: bool = False, test: bool = False
) -> tuple[list[str], str]:
    """Each node's part, "" for one that is in none, and a sentence on where the split came from.

    `sizes` replaces a split that the files give. `valid` and `test` say whether that part is in
    another graph. The parts depend on the ids and the labels, not on a seed or the rows' order.
    """
    labelled = [number for number, label in enumerate(nodes.labels) if label]
    if nodes.parts is not None and sizes is None:
        parts = _completed(nodes, nodes.parts, valid, test)
    else:
        counts: tuple[int | None, int, int]
        if sizes is None:
            held = round(_HELD_OUT * len(labelled))
            counts = (None, 0 if valid else held, 0 if test else held)
        else:
            counts = part_sizes(sizes, len(labelled), valid, test, "labelled node")
        parts = _deal(nodes, labelled, *counts)
    if "train" not in parts or not (test or "test" in parts):
        raise RegardError(
            f"Of {len(nodes.ids):,} nodes, {len(labelled):,} have a label, which leaves "
            f"{parts.count('train'):,} to train on and {parts.count('test'):,} to test on. Label "
            "more nodes, or give another split, as in --split 0.6,0.2,0.2."
        )
    if nodes.parts is None or sizes is not None:
        replaced = ", in place of the split in the files" if nodes.parts else ""
        return parts, f"Labelled nodes are split by a hash of their ids, class by class{replaced}."
    if parts.count("valid") and "valid" not in nodes.parts:
        return parts, "The split is that of the files, with some training nodes kept to validate."
    return parts, "The split is that of the files."


def _completed(nodes: Nodes, given: list[str], valid: bool, test: bool) -> list[str]:
    """Without the unlabelled nodes, and with a validation part if the files have none."""
    elsewhere = {part for part, apart in (("valid", valid), ("test", test)) if apart}
    parts = [
        part if label and part not in elsewhere else ""
        for part, label in zip(given, nodes.labels, strict=True)
    ]
    if valid or "valid" in given:
        return parts
    train = [number for number, part in enumerate(parts) if part == "train"]
    again = _deal(nodes, train, None, int(_HELD_OUT * len(train)), 0)
    return [new or old for new, old in zip(again, parts, strict=True)]


def _deal(nodes: Nodes, among: list[int], train: int | None, valid: int, test: int) -> list[str]:
    """Every stretch of the order has the classes in proportion, and it starts with one of each."""
    by_label = defaultdict(list)
    for number in among:
        digest = hashlib.sha256(nodes.ids[number].encode(errors="replace")).digest()
        by_label[nodes.labels[number]].append((digest, number))
    order = sorted(
        (rank / len(members), *member)
        for members in by_label.values()
        for rank, member in enumerate(sorted(members))
    )
    rest = max(len(among) - valid - test, 0)
    train = rest if train is None else min(train, rest)
    dealt = ["train"] * train + [""] * (rest - train) + ["valid"] * valid + ["test"] * test
    parts = [""] * len(nodes.ids)
    for (_, _, number), part in zip(order, dealt, strict=False):
        parts[number] = part
    return parts
