"""Copies what some recipes need from the child's source files into the text of one module."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import benchcell_child

_RECIPES = Path(benchcell_child.__file__).parent / "recipes"


def bundle(head: str, recipes: Sequence[str]) -> str:
    """Returns `head`, with the imports and definitions that it needs.

    It may use the names of `serving`, and each recipe's `apply` as `apply_RECIPE`.
    """
    parts = _Parts()
    for name in _names_in(ast.parse(head)):
        parts.add(_RECIPES / "serving.py", name)
    for recipe in recipes:
        parts.add(_RECIPES / f"{recipe}.py", "apply")
    imports = sorted(parts.imports, key=lambda line: ("torch" in line, "from" in line, line))
    opening = f"from __future__ import annotations\n\n{head.strip()}"
    return "\n\n\n".join([opening, "\n".join(imports), *parts.texts()]) + "\n"


class _Parts:
    """The top-level statements that have been asked for, and those that they refer to."""

    def __init__(self) -> None:
        self.imports = {"import types"}
        self._needed: dict[Path, set[str]] = {}
        self._members: dict[Path, set[str]] = {}  # the names that are used as `module.name`
        self._before: dict[Path, list[Path]] = {}  # the modules that each one uses

    def add(self, file: Path, name: str) -> None:
        node = _definitions(file).get(name)
        if node is None or name in self._needed.setdefault(file, set()):
            return
        self._needed[file].add(name)
        if isinstance(node, ast.ImportFrom) and node.level:
            if not (source := _imported_file(file, node)).is_dir():
                self._use(file, source.with_suffix(".py"), name)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            source_of = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            self.imports.add(f"{source_of}import {name}")
        else:
            self._add_what_it_names(file, node)

    def _add_what_it_names(self, file: Path, node: ast.stmt) -> None:
        for name in _names_in(node):
            self.add(file, name)
        for inner in ast.walk(node):
            if isinstance(inner, ast.Attribute) and isinstance(inner.value, ast.Name):
                origin = _definitions(file).get(inner.value.id)
                is_own = isinstance(origin, ast.ImportFrom) and origin.level
                if is_own and (folder := _imported_file(file, origin)).is_dir():  # type: ignore[arg-type]
                    module = folder / f"{inner.value.id}.py"
                    self._members.setdefault(module, set()).add(inner.attr)
                    self._use(file, module, inner.attr)

    def _use(self, file: Path, other: Path, name: str) -> None:
        self._before.setdefault(file, []).append(other)
        self.add(other, name)

    def texts(self) -> Iterator[str]:
        """Yields the statements, with each module's after those of the modules that it uses."""
        owners: dict[str, Path] = {}
        for file in self._in_order(list(self._needed), set()):
            lines = file.read_text(encoding="utf-8").splitlines()
            for name, node in _definitions(file).items():
                if name in self._needed[file] and not isinstance(
                    node, (ast.Import, ast.ImportFrom)
                ):
                    first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
                    text = "\n".join(lines[first - 1 : node.end_lineno])
                    if name == "apply":
                        name = f"apply_{file.stem}"
                        text = text.replace("apply", name, 1)
                    assert owners.setdefault(name, file) == file, f"two modules define {name}"
                    yield text
            if members := sorted(self._members.get(file, ())):
                listed = "".join(f"    {name}={name},\n" for name in members)
                yield f"{file.stem} = types.SimpleNamespace(\n{listed})"

    def _in_order(self, files: list[Path], done: set[Path]) -> Iterator[Path]:
        for file in files:
            if file not in done:
                done.add(file)
                yield from self._in_order(self._before.get(file, []), done)
                yield file


@functools.cache
def _definitions(file: Path) -> dict[str, ast.stmt]:
    """Returns the top-level statement that binds each of a module's names, in their order."""
    found: dict[str, ast.stmt] = {}
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            found.update(dict.fromkeys((alias.name for alias in node.names), node))
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            found[node.name] = node
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            found.update(dict.fromkeys(_names_in(node, ast.Store), node))
    return found


def _names_in(node: ast.AST, use: type = ast.Load) -> list[str]:
    return [x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, use)]


def _imported_file(file: Path, node: ast.ImportFrom) -> Path:
    """Returns the package, or the module without its suffix, that a relative import names."""
    return file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
