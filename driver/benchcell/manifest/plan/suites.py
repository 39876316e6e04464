"""Turns a benchmark that names pytest tests into one benchmark for each test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchcell_child.contract.suites import Suite, Test
from benchcell_child.contract.workload import TEST_PREFIX

from ...cells import Cell, Side
from ...errors import InputError, nearest
from ..benchmarks import Benchmark
from ..models import Tests
from ..reading import text

# Has pytest collect a side's suite, within a time limit.
Collect = Callable[[Side, float], Sequence[Test]]


def cannot_collect(side: Side, timeout_s: float) -> Sequence[Test]:
    raise InputError("this command cannot collect tests")


class Suites:
    """The suites of a plan. Benchmarks that pass the same options share one pytest session."""

    def __init__(self, benchmarks: Sequence[Benchmark], collect: Collect) -> None:
        self._collect, self._taken = collect, set[object]()
        self._paths: dict[tuple[str, ...], set[Path]] = defaultdict(set)
        for benchmark in benchmarks:
            if benchmark.model.tests and benchmark.model.tests.path.exists():
                self._paths[benchmark.pytest_args].add(benchmark.model.tests.path)
        self.why_empty: dict[int, InputError] = {}  # by the `id` of a benchmark that has no test

    def suite_of(self, benchmark: Benchmark) -> Suite | None:
        if benchmark.model.tests is None:
            return None
        paths = self._paths[benchmark.pytest_args]
        # pytest takes a file that it is named, whatever its name, but looks for none in a folder.
        outer = (p for p in paths if p.is_file() or not paths.intersection(p.parents))
        return Suite(tuple(sorted(map(str, outer))), benchmark.pytest_args)

    def split(self, benchmark: Benchmark, side: Side) -> Iterator[Benchmark]:
        """Yields a benchmark for each test. One that several name has the first one's settings."""
        if (wanted := benchmark.model.tests) is None:
            yield benchmark
            return
        timeout_s = benchmark.cell_fields.get("timeout_s", Cell.timeout_s)
        found = self._collect(side, timeout_s) if wanted.path.exists() else ()
        found = [test for test in found if Path(test.path).is_relative_to(wanted.path)]
        named = [test for test in found if _is_named(test, wanted.node)]
        if not named:
            problem = _why_none(benchmark, wanted, found)
            self.why_empty[id(benchmark)] = InputError(f"{benchmark.place}: {problem}")
        for test in named:
            name = f"{benchmark.name}:{test.node_id}" if benchmark.name else test.node_id
            if (key := (name, benchmark.pytest_args, repr(benchmark.variants))) not in self._taken:
                self._taken.add(key)
                model = replace(benchmark.model, reference=TEST_PREFIX + test.node_id)
                yield replace(benchmark, name=name, model=model)


def _node_of(test: Test) -> str:
    return test.node_id.partition("::")[2]


def _is_named(test: Test, node: str) -> bool:
    """Whether it is that test, one of its parameter sets, or a method of that class."""
    own = _node_of(test)
    return not node or own == node or own.startswith((f"{node}[", f"{node}::"))


def _why_none(benchmark: Benchmark, wanted: Tests, found: Sequence[Test]) -> str:
    path = benchmark.model.name.removeprefix(TEST_PREFIX).partition("::")[0]
    if not wanted.path.exists():
        return text.missing(wanted.path).replace("no file", "no file or folder")
    if found:
        names = dict.fromkeys(_node_of(test).partition("[")[0] for test in found)
        hint = nearest(wanted.node, [*names, *map(_node_of, found)], "see `benchcell list`")
        return f"{path} has no benchmark {wanted.node!r}; {hint}"
    options = " with these `pytest_args`" if benchmark.pytest_args else ""
    return f"pytest finds no test in {path}{options} that uses the `benchmark` fixture"
