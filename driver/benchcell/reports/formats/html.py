"""Writes documents as one HTML file that opens offline. The scripts in page/ draw them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from importlib import resources

import msgspec

from ...errors import InputError
from ..document import Document, shown

_SCRIPTS = ("elements.js", "filter.js", "charts.js", "table.js", "blocks.js")


def render(documents: Sequence[Document]) -> str:
    """Renders a page that opens on the first document, and has a menu of the others."""
    try:
        from plotly.offline import get_plotlyjs
    except ImportError:
        raise InputError("--format html needs Plotly (pip install plotly)") from None
    documents = [msgspec.structs.replace(d, blocks=shown(d.blocks, "page")) for d in documents]
    plain = msgspec.to_builtins(documents, enc_hook=lambda details: details())
    data = json.dumps(plain, separators=(",", ":"))
    data = data.replace("<", "\\u003c")  # so that no text can close the script element
    page = resources.files("benchcell.reports") / "page"
    styles = f"<style>\n{(page / 'page.css').read_text('utf-8')}</style>\n</head>"
    html = (page / "page.html").read_text("utf-8").replace("</head>", styles)
    before, _, after = html.partition("<!-- content -->")
    scripts = "\n".join((page / name).read_text("utf-8") for name in _SCRIPTS)
    return (
        f'{before}<script id="documents" type="application/json">{data}</script>\n'
        f"<script>{get_plotlyjs()}</script>\n<script>{scripts}</script>{after}"
    )
