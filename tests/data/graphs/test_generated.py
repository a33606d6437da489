import numpy as np

from regard.data.graphs.generated import TOPICS, generate


def test_only_the_links_to_experts_tell_a_topic():
    graph = generate()
    first, second = np.array(graph.nodes.labels)[graph.edges]
    by_expert = (np.array(graph.nodes.features["role"]) == "expert")[graph.edges].any(0)
    assert (first == second)[by_expert].all()
    assert abs((first == second)[~by_expert].mean() - 1 / len(TOPICS)) < 0.03
    assert by_expert.mean() < 0.5
    assert np.array_equal(generate().edges, graph.edges) and not graph.dropped
