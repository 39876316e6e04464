"""Runs one test of the open session, and does the child's job inside its call of `benchmark`."""

from __future__ import annotations

import contextlib
import gc
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterator
from time import perf_counter
from typing import Any

import pytest

from ..cell.benchmarked import Benchmarked, require_same_machinery
from ..cell.build import seed_everything
from ..compilers import dynamo_internals, inductor_internals
from ..contract.codec import Message
from ..contract.messages import Assign, Failed, Prepare, SaveProfile
from ..contract.outcomes import Phase, SkippedBy, Status
from ..contract.suites import TestEnded
from ..failures import BadModel, Unsuited, failure_message
from ..preparation import open_machinery
from ..roles.conversation import Conversation
from .collecting import OpenSession
from .fixture import Benchmark

# A test that imports one of these is started again, from a template in which the fuser's set-up
# has been done. Otherwise each of its processes would spend seconds on that.
_FUSER_OF_MODULE = {dynamo_internals.PACKAGE: "aot_eager", inductor_internals.COMPILER: "inductor"}


def run_test(
    assignment: Assign, job: Message | None, driver: Conversation, do_job: Callable[[], None]
) -> None:
    """Runs the test with its fixtures, and then tells the driver how it ended."""
    workload, session = assignment.workload, OpenSession.current
    item = session.items.get(workload.test or "")
    if item is None:
        raise BadModel(
            "another process collects no test of this name; give its parameters ids that are the "
            "same every time"
        )
    open_machinery(workload.threads, workload.device)
    seed_everything(workload.seed)
    run = _TestRun(assignment, job, driver, do_job)
    session.fixture.make = run.make_fixture
    item.config.pluginmanager.register(run)
    if isinstance(job, Prepare) and job.first and workload.own_compiler != "inductor":
        sys.meta_path.insert(0, run)
    driver.start_phase(Phase.BUILD)
    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
    driver.send(run.outcome())


class _TestRun:
    """A pytest plugin that follows one test."""

    def __init__(
        self, assignment: Assign, job: object, driver: Conversation, do_job: Callable[[], None]
    ) -> None:
        self._workload, self._driver, self._do_job = assignment.workload, driver, do_job
        is_timed = isinstance(job, (Prepare, SaveProfile))
        self._is_opaque = is_timed and self._workload.runs_as_in_pytest(assignment.fuser)
        self._fixture: Benchmark | None = None
        self._test: Benchmarked | None = None
        self._error: BaseException | None = None  # the first one
        self._skip: str | None = None

    def make_fixture(self, item: Any) -> Benchmark:
        self._fixture = Benchmark(item, self._measure)
        return self._fixture

    def find_spec(self, name: str, *_: Any) -> None:
        """Stops a test that is about to import a compiler."""
        if name in _FUSER_OF_MODULE and threading.current_thread() is threading.main_thread():
            needed = _FUSER_OF_MODULE[name]
            if needed != self._workload.own_compiler and not self._error:
                self._error = Unsuited(f"the test imports {name}", own_compiler=needed)
                raise self._error

    def _measure(self, test: Benchmarked, without_gc: bool) -> Any:
        self._test = Benchmarked.current = test
        test.is_opaque = self._is_opaque
        try:
            with _undisturbed(without_gc), contextlib.ExitStack() as stack:
                if not self._is_opaque:  # the suite's filters are not meant for a fuser's warnings
                    stack.enter_context(warnings.catch_warnings())
                    warnings.simplefilter("ignore")
                require_same_machinery(self._workload)
                self._do_job()
                while self._driver.receive():
                    pass
            if self in sys.meta_path:
                sys.meta_path.remove(self)
            started = perf_counter()
            returned = test.final_call()
            test.times_s = test.times_s or [perf_counter() - started]
            test.close()
            return returned
        except BaseException as error:  # the test may catch it, but then it has no time
            self._error = self._error or error
            raise

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: None) -> object:
        """Runs the test once and in this process, whatever other plugins would do."""
        runner: Any = item.config.pluginmanager.get_plugin("runner")
        return runner.pytest_runtest_protocol(item, nextitem)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """Turns pytest-timeout off, since it would count the time of the other processes' turns."""
        return True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.skipped and hasattr(report, "wasxfail"):
            self._skip = f"it is expected to fail: {report.wasxfail}".removesuffix(": ")
        elif report.skipped:
            self._skip = report.longrepr[2].removeprefix("Skipped: ")
        elif report.failed:
            print(report.longreprtext, file=sys.stderr)
            error = call.excinfo.value if call.excinfo else BadModel(report.longreprtext[:400])
            if isinstance(error, pytest.FixtureLookupError):
                error = BadModel(f"pytest has no fixture {error.argname!r}")
            self._error = self._error or error

    def outcome(self) -> Message:
        error, test = self._error, self._test
        failure = failure_message(error) if error else None
        if failure and failure.needs:
            return failure
        if self._skip is not None:
            return Failed(Status.SKIPPED, self._skip[:1000], SkippedBy.MODEL)
        if failure is None and test and self._fixture:
            return TestEnded(self._fixture.details())
        if failure is None:
            return Failed(Status.SKIPPED, "the test does not call `benchmark`", SkippedBy.MODEL)
        if test and test.pedantic and self._is_opaque and not self._workload.counted:
            # The test may rely on being called only as often as it has asked.
            return Failed(failure.status, failure.reason, needs={"counted": True})
        return failure


@contextlib.contextmanager
def _undisturbed(without_gc: bool) -> Iterator[None]:
    """Pauses any tracer or profiler, such as a coverage tool's, and if asked the collector."""
    tracer, profiler, had_gc = sys.gettrace(), sys.getprofile(), gc.isenabled()
    sys.settrace(None)
    sys.setprofile(None)
    if without_gc:
        gc.disable()
    try:
        yield
    finally:
        sys.settrace(tracer)
        sys.setprofile(profiler)
        if had_gc:
            gc.enable()
