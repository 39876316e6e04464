"""Writes documents as one HTML file that opens offline. The scripts in page/ draw them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from html import escape
from importlib import resources

import msgspec
from tabulate import tabulate

from ...errors import InputError
from ..document import Block, Document, Section, Table, shown
from ..text import escape_controls
from . import table

_SCRIPTS = ("elements.js", "filter.js", "charts.js", "table.js", "blocks.js")


def fragment(document: Document) -> str:
    """Renders what the terminal shows, with real tables and no script, for a notebook's cell."""
    return "\n".join(_static(document.blocks))


def _static(blocks: Sequence[Block]) -> Iterator[str]:
    for block in shown(blocks, "text"):
        if isinstance(block, Section):
            yield f"<p><b>{escape(escape_controls(block.title))}</b></p>" if block.title else ""
            yield from _static(block.blocks)
        elif isinstance(block, Table):
            columns = block.used_columns("text")
            titles = [block.group_title, *(column.title for column in columns), "notes"]
            rows = [[r.group, *map(r.text, columns), "; ".join(r.notes)] for r in block.rows]
            used = [i for i in range(len(titles)) if any(row[i] for row in rows)]
            head, *body = ([escape_controls(row[i]) for i in used] for row in (titles, *rows))
            yield tabulate(body, head, "html", disable_numparse=True)
        elif text := table.render([Document("", [block])]).strip("\n"):
            yield f"<pre>{escape(text)}</pre>"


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
