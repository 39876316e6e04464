"""Measures benchcell itself, on an otherwise idle machine. Name sections to run only those."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

import bias
import bisects
import causes
import checks
import cluster
import drift
import fastest
import gate
import gated_metrics
import jobs
import locks
import long_history
import narrowing
import nights
import peers
import planning
import precision
import simulated_nights
import soak
import speed
import suites
from harness import table

_USUAL = (
    precision.default,
    bias.long_turns,
    peers.peers,
    speed.encoder,
    speed.quick,
    jobs.jobs,
    speed.clock,
    speed.startup,
    planning.planning,
    checks.checks,
    checks.check_cost,
    gate.fine,
    suites.suite,
    simulated_nights.simulated_nights,
)
_ONLY_IF_NAMED = (
    checks.architectures,
    drift.drift,
    speed.bench,
    precision.busy,
    precision.threads,
    precision.templates,
    speed.inductor,
    speed.scale,
    gate.continuous,
    suites.suite_gates,
    gated_metrics.gates_default,
    gated_metrics.gates_unchanged,
    gated_metrics.gates_planted,
    bisects.bisects,
    causes.causes,
    bisects.find,
    locks.locks,
    narrowing.narrow,
    narrowing.narrow_buried,
    fastest.fastest_minilm,
    fastest.fastest_resnet,
    fastest.fastest_single,
    fastest.fastest_classifier,
    nights.nights,
    long_history.long_history,
    soak.soak,
    cluster.cluster,
)
SECTIONS = {section.__name__: section for section in (*_USUAL, *_ONLY_IF_NAMED)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    names = parser.parse_args().sections or [section.__name__ for section in _USUAL]
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()!r}; choose from {', '.join(SECTIONS)}")
    rows = []
    for name in names:
        with tempfile.TemporaryDirectory(prefix="selfbench-") as folder:
            section_rows = SECTIONS[name](Path(folder))
        for row in section_rows:
            print(f"{name}: {row.measure}: {row.result}", file=sys.stderr, flush=True)
        rows += section_rows
    print(table(rows))
    missed_a_target = any(row.met is False for row in rows)
    return 1 if missed_a_target else 0


if __name__ == "__main__":
    sys.exit(main())
