"""Collects the user's files that a job needs, to send them to the workers.

A worker writes each file under a folder of its own, at the file's whole absolute path, so that
relative paths between the files still work.
"""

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

from ...cells import Group, Member
from ...errors import InputError
from ...results.folder import DEFAULT_PARENT, RESULTS
from ...units import size_text

MOST_BYTES = 64_000_000

_PYTEST_FILES = (
    "conftest.py", "__init__.py", "pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml",
    "tox.ini", "setup.cfg",
)  # fmt: skip
_NEVER_SENT = ("__pycache__", "node_modules", DEFAULT_PARENT.name)
_PRIVATE_FOLDER_MARKERS = ("pyvenv.cfg", "conda-meta", RESULTS)
# A longer string in a model's source is not taken for a module's name, or for a path.
_LONGEST_MODULE_NAME = 99
_LONGEST_PATH = 200


@dataclass
class FileBundle:
    """The content of each file to send, by its absolute path on the driver's machine."""

    cwd: str
    files: dict[str, bytes] = field(default_factory=dict)
    # Paths that are too large to send. A worker links to what it has at the same path. The value
    # says whether the path is required to exist there.
    too_large: dict[str, bool] = field(default_factory=dict)

    def unpack(self, root: str) -> None:
        """Writes the files and links under a worker's folder."""
        for path in sorted(self.too_large):
            if not any(is_inside(path, other) for other in self.too_large if other != path):
                Path(root + path).parent.mkdir(parents=True, exist_ok=True)
                Path(root + path).symlink_to(path)
        for path, content in self.files.items():
            if not self.is_behind_a_link(path):
                Path(root + path).parent.mkdir(parents=True, exist_ok=True)
                Path(root + path).write_bytes(content)
        if not self.is_behind_a_link(self.cwd):
            Path(root + self.cwd).mkdir(parents=True, exist_ok=True)

    def is_behind_a_link(self, path: str) -> bool:
        """Whether writing to this path would follow a link and change the user's own files."""
        return any(is_inside(path, link) for link in self.too_large)


def pack(groups: Sequence[Group], notice: Callable[[str], None]) -> FileBundle:
    """Collects the files of every cell that will run, and the local files that those refer to."""
    packer = _Packer(notice)
    for group in groups:
        for member in group.members:
            if not member.skip:
                packer.add_member(member)
    return packer.bundle


class _Packer:
    """Fills a bundle up to its size limit. It reads Python files, and never runs them."""

    def __init__(self, notice: Callable[[str], None]) -> None:
        self.bundle = FileBundle(os.getcwd())
        self._notice = notice
        self._bytes_left = MOST_BYTES
        self._seen: set[tuple[str, str]] = set()

    def add_member(self, member: Member) -> None:
        """Adds a member's model, fuser, data files and `pythonpath`, and its side's whole tree."""
        workload, fuser = member.cell.workload, member.cell.fuser
        if tree := member.side.tree:
            for path in (tree.root, *tree.borrowed):
                self._add(path, required=True)
        for path in (*workload.files.values(), *member.side.pythonpath):
            self._add(path, required=True)
        for path in member.side.suite.paths if member.side.suite else ():
            self._add_suite(path)
        for reference in (workload.model, *fuser.references):
            if in_file := split_file_reference(reference):
                folder = os.path.dirname(in_file[0])
                self._add(in_file[0], required=True, imports_from=folder)
                self._add_data_files([*workload.shape.values(), *fuser.options.values()], folder)
        if in_module := split_module_reference(workload.model):
            self._add_module(in_module[0], workload.folder)
            self._add_data_files(workload.shape.values(), workload.folder)

    def _add_suite(self, path: str) -> None:
        """Adds tests, pytest's settings above them, and what those import from the same folders."""
        if (path, "suite") in self._seen:
            return
        self._seen.add((path, "suite"))
        above = [*Path(path).parents, Path(path)] if os.path.isdir(path) else Path(path).parents
        top = os.path.commonpath([self.bundle.cwd, path])
        folders = [folder for folder in above if is_inside(str(folder), top) and folder.name]
        settings = [
            one for folder in folders for name in _PYTEST_FILES if (one := folder / name).is_file()
        ]
        for folder in (*folders, Path(top, "src")):
            for needed in (path, *map(str, settings)):
                self._add(needed, required=True, imports_from=str(folder))

    def _add(self, path: str, required: bool, imports_from: str = "") -> None:
        """Adds a file or a folder. With `imports_from`, also what it imports from that folder."""
        if (path, imports_from) in self._seen:
            return
        self._seen.add((path, imports_from))
        files, size = [], 0
        for file in _files_in(path):
            files.append(file)
            if file not in self.bundle.files:
                size += os.path.getsize(file)
            if size > self._bytes_left:
                self.bundle.too_large[path] = required
                self._notice(
                    f"{path} is not sent to the workers, because a job is limited to "
                    f"{size_text(MOST_BYTES)}; workers use what they have at that path"
                )
                return
        self._bytes_left -= size
        for file in files:
            try:
                self.bundle.files[file] = Path(file).read_bytes()
            except OSError as error:
                if required:
                    raise InputError(f"--cluster: cannot read {file}: {error.strerror}") from None
        for file in files:
            if imports_from and file.endswith(".py") and file in self.bundle.files:
                self._add_references(file, imports_from)

    def _add_references(self, file: str, imports_from: str) -> None:
        """Adds the modules that a Python file imports, and the files that its strings name."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(self.bundle.files[file])
        except (SyntaxError, ValueError, RecursionError):
            return  # the cell reports this when it imports the file
        modules, strings = [], []
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.level:
                self._add_relative_import(node, Path(file), imports_from)
            elif isinstance(node, ast.ImportFrom) and node.module:
                modules.append(node.module)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                strings.append(node.value)
        for name in (*modules, *strings):  # a string may be a module's name, for importlib
            self._add_module(name, imports_from)
        self._add_data_files(strings, os.path.dirname(file))

    def _add_relative_import(self, node: ast.ImportFrom, file: Path, imports_from: str) -> None:
        """Adds what `from .x import y` names, and the `__init__.py` files that it runs."""
        folders = list(file.parents)
        for depth, folder in enumerate(folders, 1):
            if (folder / "__init__.py").is_file():
                self._add(str(folder / "__init__.py"), required=False, imports_from=imports_from)
            elif depth > node.level:
                break
        if node.level <= len(folders):
            # In `from . import x, y`, the imported names are themselves the modules.
            modules = [node.module] if node.module else [alias.name for alias in node.names]
            for name in modules:
                self._add_module(name, str(folders[node.level - 1]))

    def _add_module(self, name: str, folder: str) -> None:
        """Adds the top-level module or package of a dotted name, if the folder has it."""
        top = name.partition(".")[0]
        if not top.isidentifier() or len(top) > _LONGEST_MODULE_NAME:
            return
        package = Path(folder, top)
        candidates = [package.with_suffix(".py"), *Path(folder).glob(f"{top}.*so")]
        paths = [path for path in candidates if os.path.isfile(path)]
        if os.path.isdir(package) and any(package.rglob("*.py")):
            paths.append(package)
        for path in paths:
            self._add(str(path), required=False, imports_from=folder)

    def _add_data_files(self, values: Iterable[object], folder: str) -> None:
        """Adds what each string names, as a path relative to `folder` or the working directory."""
        for text in values:
            if not isinstance(text, str) or not _may_be_relative_path(text):
                continue
            for start in (folder, self.bundle.cwd):
                path = os.path.normpath(os.path.join(start, text))
                # A string such as "." or ".." must not send the whole project.
                holds_project = is_inside(folder, path) or is_inside(self.bundle.cwd, path)
                if (
                    os.path.exists(path)
                    and not holds_project
                    and not _has_private_part(path, start)
                ):
                    self._add(path, required=False)


def _may_be_relative_path(text: str) -> bool:
    return not os.path.isabs(text) and "\0" not in text and len(text) <= _LONGEST_PATH


def _has_private_part(path: str, start: str) -> bool:
    """Whether the path, or any folder on the way to it from `start`, is private."""
    parts = (Path(path), *Path(path).parents)
    return any(_is_private(part) for part in parts if not is_inside(start, str(part)))


def _is_private(path: Path) -> bool:
    """Whether a path is hidden (it may hold secrets), a Python environment, or a saved run."""
    return (
        path.name.startswith(".")
        or path.name in _NEVER_SENT
        or any(os.path.exists(path / marker) for marker in _PRIVATE_FOLDER_MARKERS)
    )


def _files_in(path: str, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    """Yields a file, or the files under a folder that are not private. Links are followed."""
    if os.path.isfile(path):
        yield path
    elif (real := os.path.realpath(path)) not in ancestors:  # links can form a cycle
        entries = []
        with contextlib.suppress(OSError):
            entries = sorted(Path(path).iterdir())
        for entry in entries:
            if not _is_private(entry):
                yield from _files_in(str(entry), (*ancestors, real))
