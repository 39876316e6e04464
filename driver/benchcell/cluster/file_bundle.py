"""The user's files that travel with a job. A worker lays them out under a folder of its own, each
at its absolute path, so that relative paths between them still hold."""

from __future__ import annotations

import ast
import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchcell_child.contract.catalogue import split_file_reference, split_module_reference
from benchcell_child.contract.paths import is_inside

from ..cells import Group, Member
from ..errors import InputError
from ..results.folder import DEFAULT_PARENT, RESULTS
from ..units import size_text

MOST_BYTES = 64_000_000
_NEVER = ("__pycache__", "node_modules", DEFAULT_PARENT.name)


@dataclass
class FileBundle:
    cwd: str
    files: dict[str, bytes] = field(default_factory=dict)
    # Too large to travel, so a worker uses what it has at the same path. True if it must exist.
    left: dict[str, bool] = field(default_factory=dict)

    def unpack(self, root: str) -> None:
        for path in sorted(self.left):
            if not any(is_inside(path, other) for other in self.left if other != path):
                Path(root + path).parent.mkdir(parents=True, exist_ok=True)
                Path(root + path).symlink_to(path)
        for path, content in self.files.items():
            if not self._behind_a_link(path):
                Path(root + path).parent.mkdir(parents=True, exist_ok=True)
                Path(root + path).write_bytes(content)
        if not self._behind_a_link(self.cwd):
            Path(root + self.cwd).mkdir(parents=True, exist_ok=True)

    def _behind_a_link(self, path: str) -> bool:
        """Writing there would change the user's own files."""
        return any(is_inside(path, link) for link in self.left)


def pack(groups: Sequence[Group], notice: Callable[[str], None]) -> FileBundle:
    packer = _Packer(notice)
    for member in (m for group in groups for m in group.members if not m.skip):
        packer.add_member(member)
    return packer.luggage


class _Packer:
    def __init__(self, notice: Callable[[str], None]) -> None:
        self.luggage = FileBundle(os.getcwd())
        self._notice = notice
        self._room = MOST_BYTES
        self._seen: set[tuple[str, str]] = set()

    def add_member(self, member: Member) -> None:
        workload = member.cell.workload
        for path in (*workload.files.values(), *member.side.pythonpath):
            self._add(path, needed=True)
        for reference in (workload.model, member.cell.fuser.use):
            if in_file := split_file_reference(reference):
                folder = os.path.dirname(in_file[0])
                self._add(in_file[0], needed=True, imports_from=folder)
                self._add_named(
                    [*workload.shape.values(), *member.cell.fuser.options.values()], folder
                )
        if in_module := split_module_reference(workload.model):
            self._add_module(in_module[0], workload.folder)
            self._add_named(workload.shape.values(), workload.folder)

    def _add(self, path: str, needed: bool, imports_from: str = "") -> None:
        if (path, imports_from) in self._seen:
            return
        self._seen.add((path, imports_from))
        found, size = [], 0
        for file in _files_in(path):
            found.append(file)
            size += 0 if file in self.luggage.files else os.path.getsize(file)
            if size > self._room:
                self.luggage.left[path] = needed
                self._notice(
                    f"{path} does not travel, being over a job's limit of {size_text(MOST_BYTES)}; "
                    "workers use what they have at that path"
                )
                return
        self._room -= size
        for file in found:
            try:
                self.luggage.files[file] = Path(file).read_bytes()
            except OSError as error:
                if needed:
                    raise InputError(f"--cluster: cannot read {file}: {error.strerror}") from None
        for file in found if imports_from else ():
            if file.endswith(".py") and file in self.luggage.files:
                self._follow(file, imports_from)

    def _follow(self, file: str, imports_from: str) -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                nodes = list(ast.walk(ast.parse(self.luggage.files[file])))
        except (SyntaxError, ValueError, RecursionError):
            return  # the cell will say so
        texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
        names = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
        names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
        for name in (*names, *texts):  # a text may be for importlib
            self._add_module(name, imports_from)
        self._add_named(texts, os.path.dirname(file))

    def _add_module(self, name: str, folder: str) -> None:
        top = name.partition(".")[0]
        if top.isidentifier() and len(top) < 100:
            base = Path(folder, top)
            modules = [base.with_suffix(".py"), *Path(folder).glob(f"{top}.*so")]
            is_package = os.path.isdir(base) and next(base.rglob("*.py"), None)
            for path in [*filter(os.path.isfile, modules), *[base] * bool(is_package)]:
                self._add(str(path), needed=False, imports_from=folder)

    def _add_named(self, values: Iterable[object], folder: str) -> None:
        """Data files. A text that is the relative path of something is taken to mean it."""
        for text in values:
            if not isinstance(text, str) or os.path.isabs(text) or "\0" in text or len(text) > 200:
                continue
            for start in (folder, self.luggage.cwd):
                path = os.path.normpath(os.path.join(start, text))
                is_above = is_inside(folder, path) or is_inside(self.luggage.cwd, path)
                if os.path.exists(path) and not is_above:
                    way = [
                        p for p in (Path(path), *Path(path).parents) if not is_inside(start, str(p))
                    ]
                    if not any(map(_is_private, way)):
                        self._add(path, needed=False)


def _is_private(path: Path) -> bool:
    """Hidden files, which may hold secrets; environments; saved runs."""
    return (
        path.name.startswith(".")
        or path.name in _NEVER
        or any(os.path.exists(path / mark) for mark in ("pyvenv.cfg", "conda-meta", RESULTS))
    )


def _files_in(path: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    elif (real := os.path.realpath(path)) not in above:  # links may go round in a circle
        entries = []
        with contextlib.suppress(OSError):
            entries = sorted(Path(path).iterdir())
        for entry in entries:
            if not _is_private(entry):
                yield from _files_in(str(entry), (*above, real))
