"""JUnit XML: a suite for each folder, and a case for each cell. It fails where the command did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from ...results.comparisons import REGRESSIONS, Verdict
from ...results.records import Record, Status
from ...results.saved import Saved
from ..text import escape_controls

_NOT_JUDGED = (Verdict.SKIPPED, Verdict.FAILING, Verdict.INCONCLUSIVE)
_RESULTS = {
    Status.OK: None,
    Status.SKIPPED: "skipped",
    Status.FALLBACK: "skipped",
    Status.WRONG: "failure",
}


def _cases(saved: Saved) -> Iterator[tuple[str, Record | None, str | None, str]]:
    """The id, the record, the kind of result, and its message."""
    for record in saved.records:
        result = _RESULTS.get(record.status, "error")
        yield record.id, record, result, f"{record.status}: {record.reason}"
    for line in saved.comparisons or ():
        result = "skipped" if line.verdict in _NOT_JUDGED else None
        result = "failure" if line.verdict in REGRESSIONS else result
        yield line.id, line.head or line.base, result, f"{line.verdict}: {line.reason}"


def render(saved: Sequence[Saved]) -> str:
    root = ElementTree.Element("testsuites")
    for one in saved:
        suite = ElementTree.SubElement(root, "testsuite", name=escape_controls(str(one.folder)))
        for cell_id, record, result, message in _cases(one):
            case = ElementTree.SubElement(suite, "testcase", name=escape_controls(cell_id))
            case.set("classname", escape_controls(record.benchmark if record else ""))
            if record and record.time_s is not None:
                case.set("time", f"{record.time_s:.9f}")
            if result:
                detail = ElementTree.SubElement(case, result, message=escape_controls(message))
                log = one.log_end(record) if record and record.status.failed else ""
                detail.text = "\n".join(map(escape_controls, log.splitlines()))
        suite.set("tests", str(len(suite)))
        for tag, count in (("failure", "failures"), ("error", "errors"), ("skipped", "skipped")):
            suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return document.decode() + "\n"
