"""Finds the output folders that `report` is given, by name or inside a folder of runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from .folder import BISECT, COMPARISON, RESULTS, RUN
from .run_info import read_info
from .saved import Saved, SavedNothing, read_among_others, read_saved, without_samples

_DEEPEST = 4  # levels below a folder of runs, as in nights/2026/01/31/out


def read_folders(paths: Sequence[Path], notice: Callable[[str], None]) -> list[Saved]:
    """Reads each path's own results, or else those of every folder below it.

    Among results, a folder without any stands for a job that saved nothing, and is kept as empty.
    """
    found: list[tuple[Path, Path | None]] = []
    for path in paths:
        below = [] if _has_results(path) else list(_below(path, _DEEPEST))
        if any(map(_has_results, below)):
            found += [(folder, path) for folder in below]
        else:
            found.append((path, None))
    is_among_results = sum(_has_results(folder) for folder, _ in found) > 1
    saved = []
    for folder, parent in _without_repeats(found):
        if _has_results(folder) or not (parent or (is_among_results and _was_started(folder))):
            read = read_among_others if is_among_results and _has_results(folder) else read_saved
            whole = replace(read(folder, notice), parent=parent)
            saved.append(without_samples(whole) if parent and is_among_results else whole)
        else:
            saved.append(SavedNothing(folder, read_info(folder), parent=parent))
    return saved


def _has_results(folder: Path) -> bool:
    return any((folder / name).exists() for name in (RESULTS, COMPARISON, BISECT))


def _was_started(folder: Path) -> bool:
    return (folder / RUN).exists() or (folder / "logs").is_dir()


def _below(folder: Path, depth: int) -> Iterator[Path]:
    """Yields the folders that hold results, and those that have none anywhere below them."""
    if not folder.is_dir() or depth == 0 or _was_started(folder):
        return
    try:
        children = [c for c in folder.iterdir() if c.is_dir() and not c.name.startswith(".")]
        # A link such as `latest` goes last, so that its folder keeps its own name.
        for child in sorted(children, key=lambda child: (child.is_symlink(), child.name)):
            inside = [] if _has_results(child) else list(_below(child, depth - 1))
            yield from inside if any(map(_has_results, inside)) else [child]
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None


def _without_repeats(found: Iterable[tuple[Path, Path | None]]) -> list[tuple[Path, Path | None]]:
    """Keeps each folder once, under its first name and at its last position.

    `bench-results/*` names the latest run twice: by its own name, and as the link `latest`.
    """
    by_real_path: dict[Path, tuple[Path, Path | None]] = {}
    for entry in found:
        real_path = entry[0].resolve()
        by_real_path[real_path] = by_real_path.pop(real_path, entry)
    return list(by_real_path.values())
