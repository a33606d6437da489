"""A generated forum, in which only some of a member's links say anything about the member."""

import numpy as np

from regard.data.graphs.graph import Column, Graph, Nodes, link

TOPICS = ("chess", "cooking", "cycling", "gardening")
_MEMBERS = 2000
_EXPERTS = 0.4  # Their share of the members.
_TO_EXPERTS, _TO_OTHERS = 1, 6  # The links that each member makes.
_NOISE = 0.9


def generate() -> Graph:
    """Each member has a topic, which is the label, and a noisy score for each topic.

    Members link to experts on their own topic, and to other members at random. A feature says who
    is an expert. Attention can learn to listen to the experts, and a mean has to take everyone.
    """
    random = np.random.default_rng(0)
    members = np.arange(_MEMBERS)
    topic = random.integers(len(TOPICS), size=_MEMBERS)
    expert = random.random(_MEMBERS) < _EXPERTS
    scores = np.eye(len(TOPICS))[topic] + random.normal(0, _NOISE, (_MEMBERS, len(TOPICS)))

    experts_on = [members[expert & (topic == each)] for each in range(len(TOPICS))]
    others, pairs = members[~expert], set()
    for member in members:
        chosen = [*random.choice(experts_on[topic[member]], _TO_EXPERTS)]
        chosen += [] if expert[member] else [*random.choice(others, _TO_OTHERS)]
        pairs |= {(min(member, other), max(member, other)) for other in chosen if other != member}

    roles = ["expert" if is_expert else "visitor" for is_expert in expert]
    features: dict[str, Column] = {
        **dict(zip(TOPICS, scores.round(2).T, strict=True)),
        "role": roles,
    }
    note = (
        "Links to experts stay within a topic, and the others are random. Attention can learn to "
        "listen to the experts; a mean takes every neighbour alike."
    )
    labels = [TOPICS[each] for each in topic]
    nodes = Nodes(list(map(str, members)), features, labels, titles=roles, notes=[note])
    ends = [(str(first), str(second)) for first, second in pairs]
    return link("generated forum", nodes, ends, directed=False, generated=True)
