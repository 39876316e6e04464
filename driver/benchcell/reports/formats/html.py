"""One HTML file that opens offline. page_facts/ gathers what it shows, and page/ draws that."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import resources
from typing import Any

from ...errors import InputError
from ...results.records import to_json
from ...results.saved import Saved
from .. import history
from ..page_facts import bisect, comparison, run

_SCRIPTS = (
    "elements.js",
    "filter.js",
    "charts.js",
    "rows.js",
    "cells.js",
    "shapes.js",
    "run.js",
    "fastest.js",
    "comparison.js",
    "bisect.js",
    "history.js",
    "main.js",
)
_MISSING_EXAMPLES = 3


def _folder(saved: Saved) -> dict[str, Any]:
    if saved.bisect:
        facts = bisect.facts(saved.bisect)
    else:
        facts = run.facts(saved) if saved.comparisons is None else comparison.facts(saved)
    return {
        "name": str(saved.folder),
        "started": saved.info.started,
        "commit": saved.info.git_commit,
        "gap": saved.gap_or_shard,
        "missing": saved.missing[:_MISSING_EXAMPLES],
        **facts,
    }


def render(saved: Sequence[Saved]) -> str:
    """Renders a page that opens on the newest run, and has a menu of the other folders."""
    try:
        from plotly.offline import get_plotlyjs
    except ImportError:
        raise InputError("--format html needs Plotly (pip install plotly)") from None
    folders = list(map(_folder, history.shown_in_full(saved, with_latest=True)))
    data = {"folders": folders, "histories": history.page_facts(saved)}
    page = resources.files("benchcell.reports") / "page"
    styles = f"<style>\n{(page / 'page.css').read_text('utf-8')}</style>\n</head>"
    html = (page / "page.html").read_text("utf-8").replace("</head>", styles)
    before, _, after = html.partition("<!-- content -->")
    facts = to_json(data).replace("<", "\\u003c")  # so that no text can close the script element
    scripts = "\n".join((page / name).read_text("utf-8") for name in _SCRIPTS)
    return (
        f'{before}<script id="facts" type="application/json">{facts}</script>\n'
        f"<script>{get_plotlyjs()}</script>\n<script>{scripts}</script>{after}"
    )
