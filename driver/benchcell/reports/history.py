"""What each format adds for several nights, and which folders it then still shows in full."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..analysis.history.analysis import gaps_of, histories, nights_by_kind
from ..analysis.history.gaps import listed
from ..analysis.history.nights import absent_shards, is_lost
from ..results.saved import Saved
from . import history_data, history_text


def with_lost_shards(saved: Sequence[Saved], notice: Callable[[str], None]) -> list[Saved]:
    """Marks the shards of a job that lacks others, unless a history lists that as a gap.

    One shard that is named alone is left as it is, since each of a job's machines reports its own.
    """
    covered = {s.folder for nights in nights_by_kind(saved) for n in nights for s in n.folders}
    lost: dict[Path, str] = {}
    for folders, absent in absent_shards([s for s in saved if s.folder not in covered]):
        if len(folders) > 1 or folders[0].parent:
            noun, verb = ("shard", "is") if len(absent) == 1 else ("shards", "are")
            text = f"{noun} {listed(absent)} {verb} missing"
            notice(f"the job of {folders[0].folder} is incomplete: {text}")
            lost |= {folder.folder: text for folder in folders}
    return [dataclasses.replace(s, lost_shards=lost.get(s.folder)) for s in saved]


def shown_in_full(saved: Sequence[Saved], with_latest: bool = False) -> list[Saved]:
    """Returns the folders that were named, and those found in a parent that no history covers.

    `with_latest` adds each history's last night, and puts the newest first, for a page's menu.
    """
    kinds = nights_by_kind(saved)
    covered = {s.folder for nights in kinds for night in nights for s in night.folders}
    shown = [s for s in saved if not s.is_empty and not (s.parent and s.folder in covered)]
    if not with_latest:
        return shown
    newest_first = [
        folder
        for nights in kinds
        for night in reversed(nights)
        for folder in night.folders
        if night is nights[-1] or not folder.parent
    ]
    return [*newest_first, *(folder for folder in shown if folder.folder not in covered)]


def latest(saved: Sequence[Saved]) -> list[Saved]:
    """Leaves out all but the last of the nights that were found in a parent."""
    stale = {s.folder for nights in nights_by_kind(saved) for n in nights[:-1] for s in n.folders}
    return [s for s in saved if not s.is_empty and not (s.parent and s.folder in stale)]


def gap_texts(saved: Sequence[Saved]) -> list[str]:
    """Says what each history lacks."""
    empty = list(filter(is_lost, saved))
    return [gap.text for nights in nights_by_kind(saved) for gap in gaps_of(nights, empty)]


def tables(saved: Sequence[Saved]) -> list[str]:
    """Renders each history for the terminal."""
    return list(map(history_text.render, histories(saved)))


def markdown(saved: Sequence[Saved]) -> list[str]:
    """Renders each history as Markdown."""
    return list(map(history_text.markdown, histories(saved)))


def page_facts(saved: Sequence[Saved]) -> list[dict[str, Any]]:
    """Returns what the HTML page needs to draw each history."""
    return list(map(history_data.page_facts, histories(saved)))


def line_fields(saved: Sequence[Saved]) -> dict[tuple[Path, str], dict[str, Any]]:
    """Returns the fields that CSV and JSON add to a line of a history, by its folder and id."""
    fields: dict[tuple[Path, str], dict[str, Any]] = {}
    for history in histories(saved):
        fields |= history_data.line_fields(history)
    return fields
