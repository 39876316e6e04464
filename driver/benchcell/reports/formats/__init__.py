"""The formats of `benchcell report`.

A format is a row of `FORMATS`, and a module in this folder that has `render(saved)`.
"""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...errors import InputError

if TYPE_CHECKING:
    from ...results.saved import Saved


@dataclass(frozen=True)
class Format:
    """One way to write a report."""

    name: str  # the value of --format
    suffix: str | None  # the ending of --output that selects it
    module: str  # imported only when it is used, so that `--help` stays fast
    shows_bisects: bool = True
    shows_gaps: bool = True  # those of a history, such as a night that is missing

    def render(self, saved: Sequence[Saved]) -> str:
        """Returns the report on some output folders."""
        for results in saved:
            if results.bisect and not self.shows_bisects:
                others = ", ".join(name for name, row in FORMATS.items() if row.shows_bisects)
                raise InputError(
                    f"{results.folder} holds a bisect, which --format {self.name} cannot show; "
                    f"choose from {others}"
                )
        text: str = importlib.import_module(f".{self.module}", __name__).render(saved)
        return text


FORMATS = {
    report_format.name: report_format
    for report_format in (
        Format("table", None, "table"),
        Format("markdown", ".md", "markdown"),
        Format("csv", ".csv", "csv", shows_gaps=False),
        Format("json", ".json", "json", shows_gaps=False),
        Format("junit", ".xml", "junit", shows_bisects=False, shows_gaps=False),
        Format("html", ".html", "html"),
        Format("github-benchmark", None, "github_benchmark", shows_bisects=False, shows_gaps=False),
    )
}

SUFFIXES = {row.suffix: name for name, row in FORMATS.items() if row.suffix}  # to a format's name
