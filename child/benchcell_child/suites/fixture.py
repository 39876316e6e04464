"""The `benchmark` fixture, with the interface that pytest-benchmark gives it."""

from __future__ import annotations

import json
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pytest

from ..cell.benchmarked import Arguments, Benchmarked, Pedantic

# pytest-benchmark's options, so that a project's `addopts` still parses. They steer its own timing
# and reports, so all but one are ignored.
_SWITCHES = "disable-gc skip disable enable only autosave save-data verbose quiet"
_WITH_A_VALUE = (
    "min-time max-time min-rounds precision confidence timer calibration-precision warmup "
    "warmup-iterations save json compare compare-fail cprofile cprofile-loops cprofile-top "
    "cprofile-dump time-unit storage netrc sort group-by columns name histogram"
)
_LONGEST_DETAIL = 100_000  # characters


class Statistics(dict):  # type: ignore[type-arg]
    """`benchmark.stats`, of this one process. It is read by key or by attribute."""

    def __init__(self, times_s: Sequence[float]) -> None:
        mean, ordered = statistics.fmean(times_s), sorted(times_s)
        q1, q3 = ordered[len(ordered) // 4], ordered[len(ordered) * 3 // 4]
        stddev, reach = statistics.pstdev(ordered), 1.5 * (q3 - q1)
        usual = [one for one in ordered if q1 - reach <= one <= q3 + reach]
        far, by_iqr = sum(abs(one - mean) > stddev for one in ordered), len(ordered) - len(usual)
        super().__init__(
            data=list(times_s), rounds=len(ordered), iterations=1, total=sum(ordered),
            min=ordered[0], max=ordered[-1], mean=mean, stddev=stddev,
            median=statistics.median(ordered), q1=q1, q3=q3, iqr=q3 - q1, ops=1 / mean,
            stddev_outliers=far, iqr_outliers=by_iqr, outliers=f"{far};{by_iqr}",
            ld15iqr=usual[0], hd15iqr=usual[-1],
        )  # fmt: skip
        vars(self).update(self, stats=self)


class Benchmark:
    """What a test is given. It hands the test's function to `measure`."""

    enabled, disabled, skipped, has_error = True, False, False, False

    def __init__(self, item: Any, measure: Callable[[Benchmarked, bool], Any]) -> None:
        mark, call = item.get_closest_marker("benchmark"), getattr(item, "callspec", None)
        options = mark.kwargs if mark else {}
        self.name, self.fullname, self.group = item.name, item.nodeid, options.get("group")
        self.param: str | None = call.id if call else None
        self.params: dict[str, Any] | None = call.params if call else None
        self.extra_info: dict[str, Any] = {}
        self.stats: Statistics | None = None
        self._without_gc = options.get("disable_gc", item.config.getoption("benchmark_disable_gc"))
        self._measure, self._is_used = measure, False

    def __call__(self, function_to_benchmark: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(Benchmarked(function_to_benchmark, Arguments(args, kwargs), None))

    def pedantic(
        self,
        target: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        if min(rounds, warmup_rounds + 1, iterations) < 1:
            raise ValueError("`rounds` and `iterations` must be at least 1, and `warmup_rounds` 0")
        if iterations > 1 and setup:
            raise ValueError("`iterations` must be 1 if there is a `setup` function")
        options = Pedantic(setup, teardown, rounds, warmup_rounds, iterations)
        return self._run(Benchmarked(target, Arguments(tuple(args), kwargs or {}), options))

    def _run(self, test: Benchmarked) -> Any:
        if self._is_used:
            raise RuntimeError("the `benchmark` fixture can be used only once in a test")
        self._is_used = True
        returned = self._measure(test, self._without_gc)
        self.stats = Statistics(test.times_s)
        return returned

    def details(self) -> dict[str, Any]:
        """Returns what the test has said about itself, as JSON data."""
        names = ("name", "group", "param", "params", "extra_info")
        return {name: _as_json(getattr(self, name)) for name in names}


def _as_json(value: Any) -> Any:
    def plain(other: Any) -> Any:
        is_number = getattr(other, "shape", None) == ()
        return other.item() if is_number else getattr(other, "__name__", None) or str(other)[:200]

    try:
        text = json.dumps(value, default=plain, skipkeys=True)
    except (ValueError, RecursionError):
        return None
    return json.loads(text, parse_constant=str) if len(text) < _LONGEST_DETAIL else None


class FixturePlugin:
    """Takes pytest-benchmark's place. With this name, pytest does not load that plugin as well."""

    __name__ = "benchmark"

    def __init__(self) -> None:
        self.make: Callable[[Any], Benchmark] | None = None  # set by the child that runs a test

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        for name in _SWITCHES.split():
            parser.addoption(f"--benchmark-{name}", action="store_true")
        for name in _WITH_A_VALUE.split():
            parser.addoption(f"--benchmark-{name}", nargs="?")

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "benchmark: the options of a benchmark")

    def pytest_plugin_registered(self, plugin: object, manager: pytest.PytestPluginManager) -> None:
        """Lets a conftest have hooks for pytest-benchmark's reports. They are never called."""
        for name, hook in vars(manager.hook).items():
            for implementation in hook.get_hookimpls() if "pytest_benchmark_" in name else ():
                implementation.optionalhook = True

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> Benchmark:
        assert self.make is not None
        return self.make(request.node)
