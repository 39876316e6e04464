"""Gathers the page of a bisect."""

from __future__ import annotations

from typing import Any

from ...results.bisects import Bisect, Finding
from .. import bisect_steps, findings
from . import cell


def facts(record: Bisect) -> dict[str, Any]:
    """Returns everything that page/bisect.js draws."""
    title = findings.headline(record)
    return {
        "kind": "bisect",
        "title": title[0].upper() + title[1:],
        "facts": [
            f"bisect --for {record.for_}",
            f"good: {record.title(record.good)}",
            f"bad: {record.title(record.bad)}",
        ],
        "gaps": findings.gaps(record),
        "reason": findings.without_findings(record),
        "findings": [_finding(record, finding) for finding in record.findings],
        "charts": bisect_steps.charts(record),
        "steps": bisect_steps.rows(record),
    }


def _finding(record: Bisect, finding: Finding) -> dict[str, Any]:
    if finding.doubt:
        return {
            "title": "No culprit",
            "note": f"{finding.doubt}. The suspects:",
            "lines": [{"text": title} for title in findings.suspects(record, finding)],
        }
    culprit, lines = record.title(finding.suspects[0]), []
    for effect in finding.effects:
        causes = findings.causes_of(record, finding, effect)
        profile = None if causes is None else cell.profile(causes)
        lines.append({"text": findings.effect_text(effect), "profile": profile})
    return {
        "title": "What it changed" if len(record.findings) == 1 else f"Culprit: {culprit}",
        "note": f"Confirmed against {record.title(finding.against or record.good)}",
        "lines": lines,
    }
