"""Rewrites the manual's generated tables from benchcell's own. `make docs` runs it."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchcell.cli.dispatch import COMMANDS
from benchcell.manifest.settings import SETTINGS
from benchcell_child.contract import catalogue

DOCS = Path(__file__).parent
_BLOCK = re.compile(r"(<!-- make docs: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_MODULES = {
    name: importlib.import_module(f"benchcell.cli.{name.replace('-', '_')}") for name in COMMANDS
}


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(text.replace("|", r"\|") for text in row) for row in (header, *rows)]
    lines.insert(1, " | ".join("---" for _ in header))
    return "".join(f"| {line} |\n" for line in lines)


def _names(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def commands() -> str:
    rows = [
        (f"`{name} {_MODULES[name].USAGE}`".replace(" [options]", ""), summary)
        for name, summary in COMMANDS.items()
    ]
    return _table(("Command", "What it does"), rows)


def options() -> str:
    """Lists each option once for each meaning that it has, with the commands that take it."""
    takers: dict[tuple[str, str], list[str]] = {}
    for name, module in _MODULES.items():
        for option in module.REQUEST.options():
            if option.flag and not option.setting:
                usage = f"{option.flag} {option.metavar or ''}".strip()
                takers.setdefault((usage, option.help), []).append(name)
    shared_first = sorted(takers.items(), key=lambda item: (-len(item[1]), item[1]))
    rows = [(f"`{usage}`", ", ".join(names), text) for (usage, text), names in shared_first]
    return _table(("Option", "Commands", "Meaning"), rows)


def settings() -> str:
    rows = []
    for setting in SETTINGS:
        default = setting.destination.default
        if isinstance(default, tuple) and all(isinstance(item, str | int) for item in default):
            shown = _names(default)
        else:
            shown = _names(
                [setting.kind.show(default).lower()] if default not in (None, {}) else []
            )
        flag = f"`{setting.option}`" if setting.flag else ""
        meaning = setting.help.removesuffix(" (default {default})")
        rows.append((f"`{setting.name}`", flag, shown, meaning))
    return _table(("Setting", "Option", "Default", "Meaning"), rows)


def fusers() -> str:
    """Lists each fuser's options. Fusers that have the same ones share a row."""
    takers: dict[str, list[str]] = {}
    for name, entry in catalogue.FUSERS.items():
        described = [
            f"`{key}` ({_names(kind) if isinstance(kind, tuple) else kind.__name__})"
            for key, kind in (entry.options or {}).items()
        ]
        text = "any of the compiler's" if entry.options is None else ", ".join(described) or "none"
        takers.setdefault(text, []).append(name)
    return _table(("Fusers", "Options"), [(_names(names), text) for text, names in takers.items()])


def floors() -> str:
    minimums = {**catalogue.DTYPE_FLOORS_DB, **catalogue.SCHEMES}
    rows = [(f"`{name}`", f"{decibels:g}") for name, decibels in minimums.items()]
    return _table(("`dtype` or `quantize`", "Default `min_snr_db`"), rows)


_TABLES = {table.__name__: table for table in (commands, options, settings, fusers, floors)}


def updated(text: str) -> str:
    """Returns a page's text with each generated table as it should be."""
    return _BLOCK.sub(lambda block: block[1] + _TABLES[block[2]]() + block[3], text)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(updated(page.read_text(encoding="utf-8")), encoding="utf-8")
