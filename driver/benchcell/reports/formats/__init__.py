"""The formats of `benchcell report`.

A format is a row of `FORMATS`, and a module in this folder that has `render`. That is given
documents if the format is for people, and sheets of rows if it is for programs.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ...errors import InputError

if TYPE_CHECKING:
    from ...results.saved import Saved


@dataclass(frozen=True)
class Format:
    """One way to write a report."""

    name: str  # the value of --format
    suffix: str | None  # the ending of --output that selects it
    reads: Literal["documents", "documents with a menu", "sheets"]
    shows_bisects: bool = True

    def render(self, saved: Sequence[Saved], notice: Callable[[str], None] = print) -> str:
        """Returns the report on some output folders. Gaps that it cannot show get a notice."""
        from ...results.saved import SavedBisect  # here, so that `--help` stays fast
        from ..render import Report

        for one in saved:
            if isinstance(one, SavedBisect) and not self.shows_bisects:
                others = ", ".join(name for name, row in FORMATS.items() if row.shows_bisects)
                raise InputError(
                    f"{one.folder} holds a bisect, which --format {self.name} cannot show; "
                    f"choose from {others}"
                )
        report = Report(saved, notice)
        has_menu = self.reads == "documents with a menu"
        content = (
            report.sheets(self.name == "json")
            if self.reads == "sheets"
            else report.documents(has_menu)
        )
        module = importlib.import_module(f".{self.name.replace('-', '_')}", __name__)
        return str(module.render(content))


FORMATS = {
    report_format.name: report_format
    for report_format in (
        Format("table", None, "documents"),
        Format("markdown", ".md", "documents"),
        Format("csv", ".csv", "sheets"),
        Format("json", ".json", "sheets"),
        Format("junit", ".xml", "sheets", shows_bisects=False),
        Format("html", ".html", "documents with a menu"),
        Format("github-benchmark", None, "sheets", shows_bisects=False),
        Format("pytest-benchmark", None, "sheets", shows_bisects=False),
    )
}

SUFFIXES = {row.suffix: name for name, row in FORMATS.items() if row.suffix}  # to a format's name
