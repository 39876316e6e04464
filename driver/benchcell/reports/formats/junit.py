"""JUnit XML, with a suite for each folder and a case for each cell.

A folder of nights has one suite for its history, and one for its last night.

A case fails if its cell made the command fail. A planned cell without a result, and a new one that
fails in a comparison, are errors.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from ...analysis.history.analysis import History, histories
from ...analysis.history.changes import Change
from ...analysis.history.gaps import MISSING, state_of
from ...analysis.verdicts import is_new_and_failing
from ...results.comparisons import REGRESSIONS, Verdict
from ...results.records import Record, Status
from ...results.saved import Saved
from .. import causes, history_wording
from ..comparison import remarks
from ..headline import headline
from ..history import latest
from ..text import escape_controls

# The element inside a case that did not pass. A status that is not listed is an "error".
_TAG_BY_STATUS = {
    Status.OK: None,
    Status.SKIPPED: "skipped",
    Status.FALLBACK: "skipped",
    Status.WRONG: "failure",
}
# A verdict that is not listed passes.
_TAG_BY_VERDICT = {
    **dict.fromkeys(REGRESSIONS, "failure"),
    **dict.fromkeys((Verdict.SKIPPED, Verdict.FAILING, Verdict.INCONCLUSIVE), "skipped"),
}
_COUNT_ATTRIBUTES = {"failure": "failures", "error": "errors", "skipped": "skipped"}
# Written as entities, so that a cell's log cannot become commands in the log of a CI job.
_COMMAND_MARK = re.compile(r"^ *:(?=:)|#(?=#(vso)?\[)", re.MULTILINE)


@dataclass(frozen=True)
class _Case:
    """One cell, as a JUnit test case."""

    cell_id: str
    record: Record | None
    tag: str | None  # None if it passed
    message: str
    notes: Sequence[str] = ()  # shown whether or not it passed


def _cases(saved: Saved) -> Iterator[_Case]:
    for record in saved.records:
        tag = _TAG_BY_STATUS.get(record.status, "error")
        yield _Case(record.id, record, tag, f"{record.status}: {record.reason}")
    for line in saved.comparisons or ():
        tag = "error" if is_new_and_failing(line) else _TAG_BY_VERDICT.get(line.verdict)
        message = f"{line.verdict}: {line.reason}"
        yield _Case(
            line.id,
            line.head or line.base,
            tag,
            message,
            [*remarks(line), *map(causes.text, line.causes)],
        )
    for cell_id in saved.missing:
        yield _Case(cell_id, None, "error", "missing: its job was stopped, or its shard is absent")
    if saved.gap and not saved.missing:  # the ids of the missing cells are not known
        yield _Case("missing cells", None, "error", saved.gap)


def _case_element(case: _Case, saved: Saved) -> ElementTree.Element:
    record = case.record
    element = ElementTree.Element("testcase", name=escape_controls(case.cell_id))
    element.set("classname", escape_controls(record.benchmark if record else ""))
    if record and record.time_s is not None:
        element.set("time", f"{record.time_s:.9f}")
    if case.tag:
        detail = ElementTree.SubElement(element, case.tag, message=escape_controls(case.message))
        if record and record.status.failed:
            detail.text = "\n".join(map(escape_controls, saved.log_end(record).splitlines()))
    if case.notes:
        ElementTree.SubElement(element, "system-out").text = "\n".join(
            map(escape_controls, case.notes)
        )
    return element


def _suite_of(name: str, cases: Iterable[_Case], saved: Saved) -> ElementTree.Element:
    suite = ElementTree.Element("testsuite", name=escape_controls(name))
    suite.extend([_case_element(case, saved) for case in cases])
    suite.set("tests", str(len(suite)))
    for tag, attribute in _COUNT_ATTRIBUTES.items():
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    return suite


def _history_cases(history: History) -> Iterator[_Case]:
    def described(change: Change) -> str:
        return f"{change.kind}: {history_wording.sentence(change, history)}"

    for cell in history.series:
        notes = []
        for change in history.changes_by_cell.get(cell, ()):
            notes += [described(change), *history_wording.remarks(change, history)]
            notes += filter(None, [history_wording.command(change, history)])
        notes += [gap.text for gap in history.gaps if cell in gap.cells]
        last, tag, message = history.nights[-1], None, ""
        if losses := history.lasting_losses(cell):
            tag, message = "failure", "; ".join(map(described, losses))
        elif state := state_of(last, cell):
            has_failed = cell in last.records and last.records[cell].status.failed
            tag = "error" if has_failed or state == MISSING else "skipped"
            message = f"{state} on the last night"
        yield _Case(cell, None, tag, message, notes)
    yield from (_Case(gap.text, None, "error", gap.text) for gap in history.gaps if not gap.cells)


def _history_element(history: History) -> ElementTree.Element:
    suite = _suite_of("history", _history_cases(history), history.nights[-1].folders[0])
    ElementTree.SubElement(suite, "system-out").text = history_wording.headline(history)
    return suite


def _suite_element(saved: Saved) -> ElementTree.Element:
    suite = _suite_of(str(saved.folder), _cases(saved), saved)
    if saved.comparisons is not None:
        summary = headline(saved.comparisons, saved.in_turns, len(saved.missing))
        summary += f"; incomplete: {saved.lost_shards}" if saved.lost_shards else ""
        ElementTree.SubElement(suite, "system-out").text = summary
    elif facts := [*filter(None, [saved.gap]), *saved.header]:
        ElementTree.SubElement(suite, "system-out").text = escape_controls("; ".join(facts))
    return suite


def render(saved: Sequence[Saved]) -> str:
    """Renders one XML document, in ASCII so that no reader can mistake its encoding."""
    root = ElementTree.Element("testsuites")
    if any(results.parent or results.is_empty for results in saved):
        root.extend(map(_history_element, histories(saved)))
    root.extend([_suite_element(results) for results in latest(saved)])
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return _COMMAND_MARK.sub(_as_entities, document.decode()) + "\n"


def _as_entities(mark: re.Match[str]) -> str:
    return "".join(f"&#{ord(character)};" for character in mark[0])
