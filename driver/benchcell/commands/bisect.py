"""Finds the commit, the release or the interpreter that caused a change in some cells."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchcell_child.contract.catalogue import split_file_reference
from benchcell_child.contract.outcomes import Phase
from benchcell_child.contract.paths import file_digest

from ..errors import InputError, Interrupted
from ..execute.listener import Listener
from ..execute.session import Session
from ..execute.two_sides import open_two_sides
from ..manifest.reading.text import PathResolver
from ..manifest.requirements import name_of, read_package
from ..manifest.targets import manifest_path
from ..reports.bisect_steps import progress_lines
from ..requests.commands import BisectRequest
from ..results.bisects import Bisect, Step
from ..results.folder import BISECT, Folder
from ..search.bisecting.causes import add_causes
from ..search.bisecting.history import Commits, History, Interpreters, Mixes, Releases
from ..search.bisecting.journal import Journal, Task
from ..search.bisecting.measurer import Measurer
from ..search.bisecting.outcomes import goal_of
from ..search.bisecting.searches import Searches
from ..sides.releases.installer import read_version, releases_between
from ..sides.revisions.git import Repository
from ..sides.revisions.paths import SideSpec
from .planning import (
    find_interpreter,
    find_repository,
    lock_pair,
    read_working_tree_benchmarks,
    require_repository,
    side_interpreter,
)
from .saving import describe_start, save_files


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
) -> Bisect:
    """Searches the range. If it is interrupted, `on_interrupt` gets the folder to resume from."""
    if locks := lock_pair(request, good_lock=request.good_lock, bad_lock=request.bad_lock):
        searched = _find_locks(request, *map(str, locks))
    else:
        searched = _find_releases(request, session) if request.package else _find_range(request)
    mixes = Mixes(searched.history.in_order(searched.good, searched.bad), searched.history)
    task = _describe_task(request, searched, session.listener)
    fault, metric = goal_of(request.regression)

    def show(step: Step, was_saved: bool) -> None:
        for line in progress_lines(step, mixes.title(step.head), fault, was_saved):
            session.listener.line(line)

    with Folder(request.out, BISECT if request.resume else None) as folder:
        journal = Journal(folder, task, mixes, session.listener.notice)
        folder.write_info(describe_start(request))
        try:
            save = functools.partial(save_files, folder)
            with open_two_sides(request, session, searched.repository, save) as sides:
                searches = Searches(mixes, Measurer(mixes, sides, journal, fault, show), metric)
                if locks:
                    side = SideSpec(None, find_interpreter(request.python))
                    journal.finish(searches.of_lock_files(side, locks))
                else:
                    journal.finish(searches.of_history(searched.history))
                if request.profile:
                    add_causes(journal, mixes, sides)
        except Interrupted:
            on_interrupt(folder.path)
            raise
        return journal.record


def _find_locks(request: BisectRequest, good: str, bad: str) -> _Range:
    if request.good or request.bad or request.package or request.pythons or good == bad:
        raise InputError("--good-lock and --bad-lock need two files, and no other range")
    return _Range(find_repository(request), Mixes([good, bad]), good, bad)


def _find_range(request: BisectRequest) -> _Range:
    if request.pythons and not (request.good or request.bad or request.python):
        pythons = [find_interpreter(name, "--pythons") for name in request.pythons]
        if len(pythons) < 2 or len(set(pythons)) != len(pythons):
            raise InputError("--pythons needs two or more different interpreters, oldest first")
        history = Interpreters(pythons)
        return _Range(find_repository(request), history, pythons[0], pythons[-1])
    if request.pythons or not request.good or not request.bad:
        raise InputError(
            "name either --good REV and --bad REV, --good-lock FILE and --bad-lock FILE, or only "
            "--pythons EXE EXE..."
        )
    repository = require_repository(request)
    good, bad = repository.commit(request.good, "--good"), repository.commit(request.bad, "--bad")
    repository.require_history(good, bad)
    python = side_interpreter(request.python)
    return _Range(repository, Commits(repository, python), good, bad)


def _find_releases(request: BisectRequest, session: Session) -> _Range:
    """Asks the package index for the releases to search."""
    if request.pythons or not request.good or not request.bad:
        raise InputError("--package needs --good VERSION and --bad VERSION, and no --pythons")
    package = read_package(request.package or "", "--package")
    ends = read_version(request.good, "--good"), read_version(request.bad, "--bad")
    if "{tree}" in (request.python or ""):
        raise InputError("--package times only the working tree; leave {tree} out of --python")
    python = find_interpreter(request.python)
    with session.open(request.launch, install_limit_s=request.build_limit_s):
        session.progress(package, Phase.BUILD)
        installer = session.overlays.installer(python)
        versions = releases_between(installer, name_of(package), *ends)
    session.listener.notice(f"{package} has {len(versions):,} releases in this range")
    history = Releases(package, versions, python)
    return _Range(find_repository(request), history, versions[0], versions[-1])


def _describe_task(request: BisectRequest, searched: _Range, listener: Listener) -> Task:
    """Collects everything that the steps depend on, which must not change before a resume."""
    targets = request.targets or ("default",)
    manifests = [manifest_path(target, PathResolver()) for target in targets]
    benchmarks = read_working_tree_benchmarks(request, listener)
    references = [split_file_reference(benchmark.model.reference) for benchmark in benchmarks]
    return Task(
        good=searched.good,
        bad=searched.bad,
        regression=request.regression,
        manifest_digests=[file_digest(str(path)) if path else None for path in manifests],
        model_digests=[file_digest(path) for path, _ in filter(None, references)],
        shapes=[json.loads(json.dumps(benchmark.shapes)) for benchmark in benchmarks],
        # In bisect.json, an option that was not given is null and not an empty list.
        options={
            **request.overrides.words,
            "targets": targets,
            "keep": request.keep or None,
            "drop": request.drop or None,
            "cells": request.cells or None,
            "no_skip": request.no_skip,
            "build": request.build,
            "python": request.python,
            "pythons": request.pythons or None,
            "package": request.package,
            "good_lock": request.good_lock and str(request.good_lock),
            "same_packages": request.same_packages,
        },
    )
