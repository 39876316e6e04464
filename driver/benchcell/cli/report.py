"""benchcell report: renders saved runs, comparisons and bisects."""

from __future__ import annotations

import gc
from dataclasses import dataclass
from pathlib import Path

from ..errors import ExitCode
from ..execute.session import Session
from ..reports import formats
from ..reports.console import Console, write_result
from ..requests.options import Form, Request, option

USAGE = "DIR... [options]"
EXAMPLES = """\
benchcell report bench-results/latest --output report.html
benchcell report monday tuesday --format markdown
benchcell report nights/"""


@dataclass(frozen=True, kw_only=True)
class ReportRequest(Request):
    command = "report"
    folders: tuple[Path, ...] = option(
        "DIR",
        "runs, comparisons or bisects, or a folder of them",
        Form.SEVERAL,
        flag=None,
        read=Path,
        is_required=True,
    )
    format: str | None = option(
        "FORMAT",
        f"{', '.join(formats.FORMATS)} (default: by the suffix of --output, or table)",
        choices=list(formats.FORMATS),
    )
    output: Path | None = option("FILE", "default: stdout", read=Path)


REQUEST = ReportRequest


def execute(request: ReportRequest, console: Console, session: Session) -> int:
    from ..results.discovery import read_folders
    from ..results.outputs import REPORT, write_output

    format_of_suffix = (
        formats.SUFFIXES.get(request.output.suffix.lower()) if request.output else None
    )
    report_format = formats.FORMATS[request.format or format_of_suffix or "table"]
    gc.disable()  # it would go through every night that has been read, again and again
    try:
        text = report_format.render(read_folders(request.folders, console.notice), console.notice)
    finally:
        gc.enable()
    if request.output:
        write_output(request.output, text, REPORT)
    else:
        write_result(text, verbatim=report_format.name != "table")
    return ExitCode.OK
