"""Gives each saved result its document and its rows, and decides which folders a report shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from ..analysis.history.analysis import histories
from ..analysis.history.gaps import listed
from ..analysis.history.nights import absent_shards, is_lost
from ..results.saved import (
    Saved,
    SavedBisect,
    SavedComparison,
    SavedFastest,
    SavedNarrow,
    SavedNothing,
    SavedRun,
    with_samples,
)
from . import bisect, comparison, fastest, history, narrow, rows, run
from .document import Document
from .formats import markdown as markdown_writer
from .formats import table as text_writer


def document(saved: Saved) -> Document:
    """Returns the report on one folder."""
    match saved:
        case SavedComparison():
            return comparison.document(saved)
        case SavedBisect():
            return bisect.document(saved)
        case SavedFastest():
            return fastest.document(saved)
        case SavedNarrow():
            return narrow.document(saved)
    return run.document(saved)


def text(saved: Saved, has_folder: bool = True) -> str:
    """Returns what a command prints about its result."""
    whole = document(saved)
    return text_writer.render([whole if has_folder else structs.replace(whole, folder="")])


def brief_text(saved: SavedRun) -> str:
    """Does what `text` does, but sums a long table up."""
    return text_writer.render([run.document(saved, is_brief=True)])


def markdown(saved: Saved) -> str:
    """Returns a summary that fits into a comment on a pull request."""
    return markdown_writer.render([document(saved)], markdown_writer.COMMENT_BYTES)


class Report:
    """Some folders, and the histories that they make."""

    def __init__(self, saved: Sequence[Saved], notice: Callable[[str], None]) -> None:
        self._notice, self._histories = notice, histories(saved)
        self._nights = {
            one.folder: (whole, index)
            for whole in self._histories
            for index, night in enumerate(whole.nights)
            for one in night.folders
        }
        self._is_folder_of_nights = any(one.parent or is_lost(one) for one in saved)
        self._saved = self._with_lost_shards(saved)
        if self._histories:  # which lists the empty ones as gaps
            self._saved = [one for one in self._saved if not isinstance(one, SavedNothing)]

    def _with_lost_shards(self, saved: Sequence[Saved]) -> list[Saved]:
        """Marks the shards of a job that lacks others, unless a history lists that as a gap.

        One shard that is named alone is left as it is, since each machine reports its own.
        """
        lost: dict[Path, str] = {}
        for folders, absent in absent_shards([s for s in saved if s.folder not in self._nights]):
            if len(folders) > 1 or folders[0].parent:
                noun, verb = ("shard", "is") if len(absent) == 1 else ("shards", "are")
                problem = f"{noun} {listed(absent)} {verb} missing"
                self._notice(f"the job of {folders[0].folder} is incomplete: {problem}")
                lost |= {folder.folder: problem for folder in folders}
        return [replace(one, lost_shards=lost.get(one.folder)) for one in saved]

    def _is_current(self, saved: Saved) -> bool:
        """Whether a folder was named, or else is not an earlier night of a history."""
        if saved.folder not in self._nights:
            return not (saved.parent and self._histories and is_lost(saved))
        whole, index = self._nights[saved.folder]
        return not saved.parent or index == len(whole.nights) - 1

    def documents(self, has_menu: bool) -> list[Document]:
        """Returns the histories, then the folders that were named or that no history covers.

        A menu also has each history's last night, and the newest first.
        """
        if has_menu:
            places = {folder: -index for folder, (_, index) in self._nights.items()}
            shown = [s for s in self._saved if s.folder not in places or self._is_current(s)]
            shown.sort(key=lambda saved: places.get(saved.folder, 1))
        else:
            shown = [s for s in self._saved if not (s.parent and s.folder in self._nights)]
        return [*map(history.document, self._histories), *map(document, map(with_samples, shown))]

    def sheets(self, has_all_samples: bool) -> list[rows.Sheet]:
        """Returns the rows of the histories and of every folder. Each gap gets a notice."""
        for gap in (gap for whole in self._histories for gap in whole.gaps):
            self._notice(gap.text)
        sheets = list(map(rows.of_history, self._histories)) if self._is_folder_of_nights else []
        for saved in self._saved:
            is_current = self._is_current(saved)
            whole = with_samples(saved) if is_current or has_all_samples else saved
            sheet = replace(rows.of_folder(whole), is_current=is_current, info=saved.info)
            if night := self._nights.get(saved.folder):
                sheet = replace(sheet, rows=[rows.in_history(r, saved, *night) for r in sheet.rows])
            sheets.append(sheet)
        return sheets
