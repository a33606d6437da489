"""Holds a run of the suite to the table of pitfalls, where ../shared/pitfalls.md is present.

`@pytest.mark.pitfall("M1")` says that a test checks row M1, and `pytest -m pitfall` runs all such.
That run, like one of the whole suite, fails unless every row has a test that passed.
"""

import re
from collections import defaultdict
from pathlib import Path

import pytest

TABLE = Path(__file__).parents[3] / "shared" / "pitfalls.md"


class Audit:
    def __init__(self, table=TABLE):
        self.rows = re.findall(r"(?m)^\| ([A-Z]\d+) \|", table.read_text("utf-8"))
        self.outcomes = defaultdict(set)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        """Under xdist only the report, with its attributes, reaches the process that sums up."""
        report = yield
        marks = [] if item.get_closest_marker("gpu") else item.iter_markers("pitfall")
        report.pitfalls = [row for mark in marks for row in mark.args]
        return report

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            for row in getattr(report, "pitfalls", ()):
                self.outcomes[row].add(report.outcome)

    def faults(self, config):
        """The rows by what is wrong with them. `make test` may skip what needs a browser."""
        outcomes = {row: self.outcomes.get(row, set()) for row in self.rows}
        strict = config.option.markexpr == "pitfall"
        faults = {
            "have no test": [row for row, seen in outcomes.items() if not seen],
            "fail": [row for row, seen in outcomes.items() if "failed" in seen],
            "were skipped": [row for row in self.rows if strict and outcomes[row] == {"skipped"}],
            "are not in the table": sorted(set(self.outcomes) - set(self.rows)),
        }
        return {fault: rows for fault, rows in faults.items() if rows}

    def pytest_sessionfinish(self, session):
        is_worker = hasattr(session.config, "workerinput")
        if not is_worker and not session.exitstatus and self.faults(session.config):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter, config):
        passed = sum(self.outcomes.get(row, set()) - {"skipped"} == {"passed"} for row in self.rows)
        terminalreporter.line(f"Pitfalls: {passed} of {len(self.rows)} rows pass.")
        for fault, rows in self.faults(config).items():
            terminalreporter.line(f"Pitfalls that {fault}: {', '.join(rows)}", red=True)


def runs_every_row(config):
    """False if the command line leaves out tests that may be marked."""
    narrowing = ("keyword", "kernels", "lf", "deselect", "ignore", "collectonly", "maxfail")
    return (
        config.args_source is config.ArgsSource.TESTPATHS
        and config.option.markexpr in ("", "pitfall")
        and not any(config.getoption(name, None) for name in narrowing)
    )
