"""Turns the results of a measured pair into its comparison."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ..analysis import verdicts
from ..results.causes import explained_share
from ..results.comparisons import Comparison, Verdict
from ..results.records import Measured, Record
from .own_files import require_each_side_ran_its_own_code
from .pairs import Pair


def judge(pair: Pair, results: Sequence[Measured]) -> Comparison:
    """Gives a pair its verdict. There is one result for each of the pair's members."""
    require_each_side_ran_its_own_code(pair, results)
    base = _with_modules(results[0]) if pair.base else None
    head = _with_modules(results[-1]) if pair.head else None
    comparison = verdicts.in_turns(pair.id, base, head, pair.threshold)
    if comparison.verdict in (Verdict.ADDED, Verdict.REMOVED) and pair.why_missing:
        return dataclasses.replace(comparison, reason=f"{comparison.reason} ({pair.why_missing})")
    if comparison.time_ratio is None:
        return comparison
    if pair.stopping.against_itself and comparison.time_ratio_interval:
        low, high = comparison.time_ratio_interval
        comparison = dataclasses.replace(comparison, smallest_threshold=max(high, 1 / low) - 1)
    elif comparison.verdict is Verdict.SAME and (remark := _remark_on_packages(pair, results)):
        comparison = dataclasses.replace(comparison, reason=remark)
    elif comparison.verdict is Verdict.SAME and _ran_no_code_from_the_trees(pair, results):
        reason = "neither side imported any code from its own tree"
        comparison = dataclasses.replace(comparison, reason=reason)
    named = [gate.metric for gate in pair.stopping.gates if gate.is_named]
    comparison = verdicts.with_metrics(comparison, results[-1].changes, named)
    if comparison.verdict is Verdict.SLOWER:
        return _with_causes(comparison, results[1])
    return comparison


def _with_modules(result: Measured) -> Record:
    """Returns the record, with the paths of the project's imported modules in its evidence."""
    record = result.record
    if record.evidence is None or result.provenance is None:
        return record
    evidence = record.evidence | {"modules": result.provenance.modules}
    return dataclasses.replace(record, evidence=evidence)


def _with_causes(comparison: Comparison, head: Measured) -> Comparison:
    if head.causes is None:
        return comparison
    share = explained_share(head.causes)
    return dataclasses.replace(comparison, causes=head.causes, explained_share=share)


def _remark_on_packages(pair: Pair, results: Sequence[Measured]) -> str | None:
    """Says so if the sides' requirements made no difference to what they imported."""
    base, head = (member.side for member in pair.members)
    on_base, on_head = ((result.record.evidence or {}).get("packages", {}) for result in results)
    if base.requirements == head.requirements or on_base != on_head:
        return None
    if imported := [f"{name} {on_head[name]}" for name in head.packages if name in on_head]:
        return f"both sides imported {' and '.join(imported)}"
    return f"neither side imported {' or '.join(head.packages)}"


def _ran_no_code_from_the_trees(pair: Pair, results: Sequence[Measured]) -> bool:
    if len({(member.side.python, member.side.requirements) for member in pair.members}) > 1:
        return False  # it is the interpreters or their packages that are being compared
    return not any(result.provenance and result.provenance.own_code for result in results)
