"""JUnit XML, with a suite for each folder and a case for each cell.

A folder of nights has one suite for its history, and one for its last night.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..rows import Row, Sheet
from ..text import escape_controls

_COUNT_ATTRIBUTES = {"failure": "failures", "error": "errors", "skipped": "skipped"}
# Written as entities, so that a cell's log cannot become commands in the log of a CI job.
_COMMAND_MARK = re.compile(r"^ *:(?=:)|#(?=#(vso)?\[)", re.MULTILINE)


def _text(lines: Iterable[str]) -> str:
    return "\n".join(map(escape_controls, lines))


def _case(row: Row) -> Element:
    record = row.record
    case = Element("testcase", name=escape_controls(row.id))
    case.set("classname", escape_controls(record.benchmark if record else ""))
    if record and record.time_s is not None:
        case.set("time", f"{record.time_s:.9f}")
    if row.problem:
        detail = SubElement(case, row.problem, message=escape_controls(row.message))
        detail.text = _text(row.log.splitlines())
    if row.notes:
        SubElement(case, "system-out").text = _text(row.notes)
    return case


def _suite(sheet: Sheet) -> Element:
    suite = Element("testsuite", name=escape_controls(sheet.name), tests=str(len(sheet.rows)))
    suite.extend(list(map(_case, sheet.rows)))
    for problem, attribute in _COUNT_ATTRIBUTES.items():
        suite.set(attribute, str(sum(row.problem == problem for row in sheet.rows)))
    if sheet.summary:
        SubElement(suite, "system-out").text = escape_controls(sheet.summary)
    return suite


def render(sheets: Sequence[Sheet]) -> str:
    """Renders one XML document, in ASCII so that no reader can mistake its encoding."""
    root = Element("testsuites")
    root.extend([_suite(sheet) for sheet in sheets if sheet.is_current])
    indent(root)
    document: bytes = tostring(root, "us-ascii", xml_declaration=True)
    return _COMMAND_MARK.sub(_as_entities, document.decode()) + "\n"


def _as_entities(mark: re.Match[str]) -> str:
    return "".join(f"&#{ord(character)};" for character in mark[0])
