from regard.report.comparison import reach


def results_of(**models):
    """Each model has a context of 8, and the losses that are given for 4 positions at a time."""
    cost = {"peak_memory_bytes": 1, "cache_bytes": 1}
    cost |= {"train_tokens_per_second": 1, "generate_tokens_per_second": 1}
    runs = [
        {
            **{"model": name, "parameters": 1, "steps": 1, "seconds": 1, "backends": []},
            **{"cost": cost, "context": 8, "limit": 8 if len(losses) == 2 else None},
            "by_position": [
                {"from": 4 * n + 1, "to": 4 * n + 4, "count": 99, "loss": loss}
                for n, loss in enumerate(losses)
            ],
        }
        for name, losses in models.items()
    ]
    return {"task": "language", "runs": runs, "models": [{"model": name} for name in models]}


def test_the_summary_compares_the_later_half_of_the_context_with_what_lies_past_it():
    results = results_of(a=[9, 1, 2, 4], b=[9, 1, 1.04, 1.04], c=[9, 1, 0.5, 0.7], d=[9, 1])
    changes, table = reach.findings(results)
    assert changes == (
        "Past the trained length, loss rises for a (1.00 to 3.00); it falls for c (1.00 to 0.60); "
        "it stays within 0.05 for b (1.00 to 1.04)."
    )
    assert table.startswith("d cannot go past")
