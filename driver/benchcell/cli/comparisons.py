"""Prints the result of compare or diff."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ..masking import masked_output
from ..reports.console import Console, write_result

if TYPE_CHECKING:
    from ..results.saved import SavedComparison


def show(saved: SavedComparison, console: Console) -> None:
    """Prints the table of verdicts."""
    from ..reports import render

    console.clear()
    write_result(render.text(saved))


def add_to_github_summary(saved: SavedComparison, console: Console) -> None:
    """Appends the Markdown summary to the job's page, when this runs in GitHub Actions."""
    from ..reports import render

    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return
    try:
        with open(path, "a", encoding="utf-8") as file:
            file.write(masked_output(render.markdown(saved)))
    except OSError as error:
        console.notice(f"cannot append to GITHUB_STEP_SUMMARY ({path}): {error.strerror}")
