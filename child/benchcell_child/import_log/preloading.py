"""Lists the installed libraries that building a model imports, for a template to import ahead.

Importing transformers takes longer than building and timing a small model, and each of a cell's
processes would do it again. The user's own modules and the factory always run in the child.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from types import FrameType

from ..contract import system
from ..contract.paths import is_installed
from ..contract.preloading import ImportsSeen
from . import declarations, library_imports, process_state, sources

_WORTH_A_TEMPLATE_S = 0.2
_BENCHCELL = "benchcell_child"


class _Watch:
    """Follows the imports of a process, from `start` until its model is built."""

    def __init__(self) -> None:
        self.executed: list[str] = []  # a child inherits those that its template has preloaded
        self.preloaded_bytes = 0
        self._report: Callable[[ImportsSeen], None] | None = None
        self._is_on = self._is_listing = self._is_in_library = self._has_inherited = False
        self._listed: list[str] = []
        self._own_files: list[str] = []
        self._seconds = 0.0
        self._variables: dict[str, str] = {}
        self._private: dict[str, str] = {}
        self._own_package = ""

    def report_to(self, report: Callable[[ImportsSeen], None], private: Iterable[str]) -> None:
        """`private` names the variables that hold this child's own folders."""
        self._report, self._private = report, {name: os.environ[name] for name in private}

    def start(self, factory: str = "") -> None:
        """Starts to watch. The package of a `py:` factory is the user's, even if installed."""
        self._has_inherited = bool(self.executed)
        self._is_on = self._is_listing = self._report is not None
        self._variables = dict(os.environ) if self._is_on else {}
        self._own_package = factory.partition(".")[0]

    @contextlib.contextmanager
    def preloading(self) -> Iterator[None]:
        """Notes what a template imports in the block."""
        self._is_on, before = True, library_imports.others_bytes()
        yield
        self._is_on, self.preloaded_bytes = False, library_imports.others_bytes() - before

    @contextlib.contextmanager
    def executing(self, name: str, path: str) -> Iterator[None]:
        """Notes a module that runs in the block. The list ends where it could not be repeated."""
        if not self._is_on or sources.is_in_standard_library(path):
            yield
            return
        package = name.partition(".")[0]
        if package not in library_imports.PACKAGES:  # a template may have those for other reasons
            self.executed.append(name)
        is_library = is_installed(path) and package not in (self._own_package, _BENCHCELL)
        if not is_library and package != _BENCHCELL:
            self._own_files.append(path)
        if self._is_in_library or not is_library:
            self._is_listing &= is_library or not self._is_in_library
            yield
            return
        is_repeatable = (
            self._is_listing
            and dict(os.environ) == self._variables
            and declarations.has_only_declared(self._own_files, self._is_users)
        )
        self._is_listing, self._is_in_library, start = is_repeatable, True, system.own_clock()
        try:
            yield
        except BaseException:
            self._is_listing = False
            raise
        finally:
            self._is_in_library = False
        if self._is_listing:
            self._listed.append(name)
            self._seconds += system.own_clock() - start
            self._variables = dict(os.environ)

    def _is_users(self, frame: FrameType) -> bool:
        path = frame.f_code.co_filename
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in (_BENCHCELL, self._own_package):
            return package != _BENCHCELL
        is_pythons = path.startswith("<frozen ") or sources.is_in_standard_library(path)
        return not (is_pythons or is_installed(path) or sources.is_in_torch(path))

    def finish(self) -> None:
        """Reports the imports, if that was asked for. Call it when the model has been built."""
        report, self._report, self._is_on = self._report, None, False
        modules = tuple(self._listed) if self._seconds > _WORTH_A_TEMPLATE_S else ()
        if report and (modules or self._has_inherited):
            report(ImportsSeen(modules, process_state.digest(self.executed, self._private)))


WATCH = _Watch()
