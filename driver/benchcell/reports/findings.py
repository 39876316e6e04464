"""Renders what a bisect found."""

from __future__ import annotations

from collections.abc import Sequence

from ..bisecting.search import Finding, Reading, Search
from .text import escape_controls, wrapped


def reading_text(reading: Reading) -> str:
    """Describes one cell at one step: its change in time, or else whether it works."""
    if reading.ratio is None and reading.reason:
        return reading.reason
    if reading.ratio is None or reading.interval is None:
        return "it works"
    low, high = reading.interval
    return f"{reading.ratio - 1:+.1%} ({low - 1:+.1%} to {high - 1:+.1%})"


def render(search: Search, findings: Sequence[Finding]) -> str:
    """Renders the two ends, and then each culprit or set of suspects."""
    title = search.history.title
    lines = [
        f"good: {escape_controls(title(search.good))}",
        f"bad:  {escape_controls(title(search.bad))}",
    ]
    for cell, reading in search.ends.items():
        if reading.verdict is search.fault or not findings:
            lines += wrapped(f"{cell}: {reading_text(reading)}", "  ", "    ")
    if not findings:
        lines += ["", f"No cell is {search.fault} at the bad end, so there is no culprit."]
    for finding in findings:
        lines.append("")
        if finding.doubt:
            lines += wrapped(f"No culprit: {finding.doubt}. The suspects:")
            lines += [f"  {escape_controls(title(name))}" for name in finding.suspects]
            continue
        culprit = finding.suspects[0]
        lines.append(f"Culprit: {escape_controls(culprit)}")
        if title(culprit) != culprit:
            lines.append(f"  {escape_controls(title(culprit))}")
        lines.append(f"  against {escape_controls(title(finding.against or search.good))}:")
        for effect in finding.effects:
            share = "" if effect.share is None else f", {effect.share:.0%} of the whole gap"
            lines += wrapped(f"{effect.cell}: {reading_text(effect.reading)}{share}", "  ", "    ")
    return "\n".join(lines) + "\n"
