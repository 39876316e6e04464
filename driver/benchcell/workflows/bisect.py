"""Finds the commit, or the interpreter, that made cells slower or broke them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchcell_child.contract.catalogue import split_file_reference
from benchcell_child.contract.paths import file_digest

from ..bisecting.history import Commits, History, Interpreters
from ..bisecting.journal import Journal, Task
from ..bisecting.search import Finding, Purpose, Question, Reading, Search
from ..errors import InputError, Interrupted
from ..manifest.reading.text import PathResolver
from ..manifest.targets import manifest_path
from ..reports.findings import reading_text
from ..results.comparisons import Verdict
from ..results.folder import BISECT, Folder
from ..revisions.checkouts import Untestable
from ..revisions.git import Repository
from . import two_sides
from .listener import Listener
from .planning import find_interpreter
from .requests import Regression, TwoSidedRequest
from .session import Session


@dataclass(frozen=True, kw_only=True)
class BisectRequest(TwoSidedRequest):
    """A range to search: either the commits from `good` to `bad`, or a list of interpreters."""

    good: str | None = None
    bad: str | None = None
    pythons: tuple[str, ...] = ()  # oldest first
    regression: Regression = Regression.SLOWER
    resume: bool = False


@dataclass(frozen=True)
class BisectResult:
    """A finished search, and what it found."""

    folder: Path
    search: Search
    findings: list[Finding]

    @property
    def has_culprit(self) -> bool:
        return any(finding.doubt is None for finding in self.findings)


@dataclass(frozen=True)
class _Range:
    """The history to search, and the versions at its good and its bad end."""

    repository: Repository | None
    history: History
    good: str
    bad: str


def bisect(
    request: BisectRequest,
    session: Session,
    on_interrupt: Callable[[Path], None] = lambda folder: None,
) -> BisectResult:
    """Searches the range. If it is interrupted, `on_interrupt` gets the folder to resume from."""
    searched = _find_range(request)
    task = _describe_task(request, searched, session.listener)
    with contextlib.closing(Folder(request.out, BISECT if request.resume else None)) as folder:
        journal = Journal(folder, task)
        try:
            with two_sides.open_two_sides(request, session, searched.repository, folder) as sides:
                steps = _Steps(searched.history, sides, journal, request.regression)
                verdict = Verdict(request.regression.value)
                search = Search(
                    searched.history,
                    steps.ask,
                    verdict,
                    searched.good,
                    searched.bad,
                    session.listener.expect_later,
                )
                findings = search.run()
        except Interrupted:
            on_interrupt(folder.path)
            raise
        journal.finish(findings)
    return BisectResult(folder.path, search, findings)


def _find_range(request: BisectRequest) -> _Range:
    if request.pythons and not (request.good or request.bad or request.python):
        pythons = [find_interpreter(name, "--pythons") for name in request.pythons]
        if len(pythons) < 2 or len(set(pythons)) != len(pythons):
            raise InputError("--pythons needs two or more different interpreters, oldest first")
        history = Interpreters(pythons)
        return _Range(two_sides.find_repository(request), history, pythons[0], pythons[-1])
    if request.pythons or not request.good or not request.bad:
        raise InputError("name either --good REV and --bad REV, or only --pythons EXE EXE...")
    repository = two_sides.require_repository(request)
    good, bad = repository.commit(request.good, "--good"), repository.commit(request.bad, "--bad")
    repository.require_history(good, bad)
    python = two_sides.side_interpreter(request.python)
    return _Range(repository, Commits(repository, python), good, bad)


def _describe_task(request: BisectRequest, searched: _Range, listener: Listener) -> Task:
    """Collects everything that the steps depend on, which must not change before a resume."""
    selection = request.selection
    targets = selection.targets or ("default",)
    manifests = [manifest_path(target, PathResolver()) for target in targets]
    benchmarks = two_sides.read_working_tree_benchmarks(request, listener)
    references = [split_file_reference(benchmark.model.reference) for benchmark in benchmarks]
    return Task(
        good=searched.good,
        bad=searched.bad,
        regression=request.regression.value,
        manifest_digests=[file_digest(str(path)) if path else None for path in manifests],
        model_digests=[file_digest(path) for path, _ in filter(None, references)],
        shapes=[list(benchmark.shapes) for benchmark in benchmarks],
        # In bisect.json, an option that was not given is null and not an empty list.
        options={
            **selection.overrides.words,
            **selection.overrides.data,
            "targets": selection.targets,
            "keep": selection.keep or None,
            "drop": selection.drop or None,
            "cells": selection.cells or None,
            "no_skip": selection.no_skip,
            "build": request.build,
            "python": request.python,
            "pythons": request.pythons or None,
        },
    )


@dataclass(frozen=True)
class _Steps:
    """Answers the search's questions, from the journal if it can and otherwise by measuring."""

    history: History
    sides: two_sides.TwoSides
    journal: Journal
    regression: Regression

    def ask(self, question: Question) -> dict[str, Reading]:
        readings = self.journal.recall(question)
        if readings is not None:
            self._report(f"{question.purpose} (saved)", question, readings)
            return readings
        why_untestable = None
        try:
            readings = self._measure(question)
        except Untestable as error:
            if question.cells is None:  # the good and bad ends themselves must be testable
                raise
            readings, why_untestable = {}, str(error)
        self.journal.add(question, readings, why_untestable)
        self._report(str(question.purpose), question, readings, why_untestable)
        return readings

    def _report(
        self,
        label: str,
        question: Question,
        readings: dict[str, Reading],
        why_untestable: str | None = None,
    ) -> None:
        listener = self.sides.session.listener
        listener.line(f"{label}: {self.history.title(question.head)}")
        for cell_id, reading in readings.items():
            listener.line(f"  {cell_id}: {reading_text(reading)}")
        if not readings:
            listener.line(f"  passed over: {why_untestable or 'it cannot be tested'}")

    def _measure(self, question: Question) -> dict[str, Reading]:
        base, head = self.history.side(question.base), self.history.side(question.head)
        readings = {}
        try:
            pairs = self.sides.planner.pairs(base, head, question.cells)
            self.sides.session.listener.start(len(pairs))
            for planned in pairs:
                pair = planned.looking_for(self.regression, question.threshold)
                comparison = self.sides.measure(pair)
                self.sides.session.listener.advance(1)
                readings[pair.id] = Reading(
                    verdict=comparison.verdict,
                    threshold=pair.threshold,
                    ratio=comparison.time_ratio,
                    interval=comparison.time_ratio_interval,
                    reason=comparison.reason,
                )
        finally:
            if question.purpose is Purpose.CANDIDATE and head.commit:
                self.sides.checkouts.retire(head.commit)
        return readings
