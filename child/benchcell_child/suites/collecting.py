"""Starts a pytest session, and holds it open once its tests have been collected."""

from __future__ import annotations

import faulthandler
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

from ..cell.build import seed_everything
from ..contract.paths import is_inside
from ..contract.suites import OpenSuite, SuiteOpened, Test
from ..failures import BadModel, causes, describe
from ..import_log import fork_hazards, sources
from .fixture import FixturePlugin

# The options, of pytest and of common plugins, that would run tests elsewhere, slow them down,
# give the sides other inputs, or write to the user's files.
_OVERRIDDEN: dict[str, Any] = {
    "numprocesses": 0, "dist": "no", "tx": [], "cov_source": [], "randomly_seed": 0,
    "basetemp": None, "usepdb": False, "collectonly": False, "color": "no", "log_file": os.devnull,
}  # fmt: skip
_ARGUMENTS = (
    "--capture=no", "--override-ini=required_plugins=", "--override-ini=faulthandler_timeout=0",
    "-pno:codspeed", "-pno:pytest_benchmark.plugin",
)  # fmt: skip
_MOST_ERRORS_NAMED = 5


class OpenSession:
    """The plugin that stops a session before its first test."""

    current: OpenSession

    def __init__(self, request: OpenSuite, go_on: Callable[[SuiteOpened], None]) -> None:
        self._request, self._go_on = request, go_on
        self._files_before = fork_hazards.open_files()
        self.fixture = FixturePlugin()
        self.items: dict[str, Any] = {}
        self.errors: dict[str, BaseException] = {}  # by the file
        self._skipped: list[str] = []

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        _override(early_config.known_args_namespace)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo:
            error = outcome.excinfo[1]
            self.errors[str(getattr(error, "path", "its options"))] = error
        else:
            _override(outcome.get_result().option)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        wanted = os.path.basename((self._request.only or "").partition("::")[0])
        is_other = collection_path.is_file() and collection_path.name not in (wanted, "__init__.py")
        return True if wanted and is_other else None

    def pytest_collectstart(self) -> None:
        seed_everything(0)  # so that what one file draws does not depend on the files before it

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped:
            self._skipped.append(f"{report.nodeid}: {report.longrepr[2].removeprefix('Skipped: ')}")

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        self.errors[str(node.path)] = call.excinfo.value

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo and not self.errors:
            self.errors["its options"] = outcome.excinfo[1]

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.errors.setdefault("a plugin or conftest.py", excinfo.value)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if self.errors:
            return True
        self.items = {self._node_id(item): item for item in filter(_is_benchmark, session.items)}
        tests = [Test(node_id, str(item.path)) for node_id, item in self.items.items()]
        sources.record_imported()  # pytest has a loader of its own
        faulthandler.enable()  # pytest has sent it to a copy of this process's log
        # pytest sets the suite's filters again for each test. No other job may fail by them.
        filters: Any = warnings.filters
        filters[:] = [one for one in filters if one[0] != "error"]
        OpenSession.current = self
        hazard = fork_hazards.find(self._files_before)
        why_not_fork = hazard and f"collecting the suite {hazard}"
        self._go_on(SuiteOpened(tuple(tests), why_not_fork, tuple(self._skipped)))
        return True

    def _node_id(self, item: pytest.Item) -> str:
        """Returns a test's node id, without whatever depends on where the side is checked out."""
        tree, path = self._request.tree, os.path.realpath(item.path)
        if tree is None:
            return item.nodeid
        if not is_inside(tree.own(path), tree.root):  # pytest's rootdir follows the side's folder
            return f"{path}::{item.nodeid.partition('::')[2]}".replace(tree.root, tree.origin)
        return item.nodeid.replace(tree.root, tree.origin)  # a parameter may be a file's path


def collect(request: OpenSuite, go_on: Callable[[SuiteOpened], None]) -> None:
    """Calls `go_on` from inside the session. Raises BadModel if the suite cannot be collected."""
    # As under `python -m pytest`. Outside a comparison, an installed copy of the project wins.
    sys.path.insert(0 if request.tree else len(sys.path), os.getcwd())
    session, suite = OpenSession(request, go_on), request.suite
    cache = f"--override-ini=cache_dir={tempfile.mkdtemp()}"
    seed_everything(0)
    arguments = [*suite.paths, *suite.arguments, *_ARGUMENTS, cache]
    sys.argv[1:] = arguments
    code = pytest.main(arguments, plugins=[session.fixture, session])
    folder = os.getcwd() + os.sep
    problems = [
        f"{path.removeprefix(folder)}: {_describe(error)}" for path, error in session.errors.items()
    ]
    if more := len(problems[_MOST_ERRORS_NAMED:]):
        problems[_MOST_ERRORS_NAMED:] = [f"and {more} more files"]
    raise BadModel("\n  ".join(problems) or f"pytest stopped with the exit code {int(code)}")


def _is_benchmark(item: pytest.Item) -> bool:
    """Whether a test names the fixture, or seems to ask for it with `getfixturevalue`."""
    code = getattr(getattr(item, "function", None), "__code__", None)
    asks = code and "getfixturevalue" in code.co_names and "benchmark" in code.co_consts
    return bool(asks) or "benchmark" in getattr(item, "fixturenames", ())


def _describe(error: BaseException) -> str:
    if isinstance(error, pytest.UsageError):
        return str(error).rpartition("error: ")[2].splitlines()[0]
    wrappers = ("CollectError", "ConftestImportFailure")
    own = (cause for cause in causes(error) if type(cause).__name__ not in wrappers)
    return describe(next(own, error))


def _override(options: object) -> None:
    vars(options).update({name: x for name, x in _OVERRIDDEN.items() if name in vars(options)})
