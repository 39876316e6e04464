"""benchcell bisect: finds the commit, or the interpreter, that made cells slower or broke them."""

from __future__ import annotations

import contextlib
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from benchcell_child.contract.catalogue import split_file_reference
from benchcell_child.contract.paths import file_digest

from ..errors import ExitCode, InputError, Interrupted
from ..reports.console import Console, write_result
from ..results.comparisons import Verdict
from ..results.folder import BISECT, Folder
from ..revisions.checkouts import Checkouts, Untestable
from ..revisions.git import Repository
from . import options, two_sides

if TYPE_CHECKING:
    from ..bisecting.history import History
    from ..bisecting.journal import Journal
    from ..bisecting.search import Question, Reading
    from ..comparing.sides import Comparer

USAGE = "[TARGET...] (--good REV --bad REV | --pythons EXE...) [options]"
EXAMPLES = """\
benchcell bisect bench.yaml --good v1.2 --bad main
benchcell bisect bench.yaml --for broken --pythons torch-2.11/bin/python torch-2.12/bin/python"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--good", metavar="REV", help="a commit without the fault")
    parser.add_argument("--bad", metavar="REV", help="a later commit with it")
    parser.add_argument("--pythons", nargs="+", metavar="EXE", help="interpreters, oldest first")
    two_sides.add_fault(parser)
    parser.add_argument("--resume", action="store_true", help="go on with the bisect in --out")
    two_sides.add_arguments(parser)


def _history(args: Namespace) -> tuple[Repository | None, History, list[str]]:
    from ..bisecting.history import Commits, Interpreters

    if args.pythons and not (args.good or args.bad or args.python):
        pythons = [options.python_of(given, "--pythons") for given in args.pythons]
        if len(set(pythons)) != len(pythons) or len(pythons) < 2:
            raise InputError("--pythons needs two or more different interpreters, oldest first")
        return two_sides.find_repository(args), Interpreters(pythons), pythons
    if args.pythons or not (args.good and args.bad):
        raise InputError("name either --good REV and --bad REV, or only --pythons EXE EXE...")
    repository = two_sides.require_repository(args)
    ends = [repository.commit(args.good, "--good"), repository.commit(args.bad, "--bad")]
    repository.require_history(*ends)
    return repository, Commits(repository, two_sides.interpreter(args.python, "--python")), ends


def _task(args: Namespace, ends: list[str], console: Console) -> dict[str, Any]:
    from ..manifest.overrides import Overrides
    from ..manifest.reading.text import PathResolver
    from ..manifest.targets import manifest_path

    paths = [manifest_path(target, PathResolver()) for target in args.targets or ["default"]]
    benchmarks = two_sides.read_manifest(args, console)
    files = filter(None, (split_file_reference(one.model.reference) for one in benchmarks))
    settings = Overrides.from_flags(vars(args)).words
    names = ("targets", "keep", "drop", "cells", "no_skip", "build", "python", "pythons")
    return {
        "good": ends[0],
        "bad": ends[-1],
        "for": args.fault,
        "manifest": [path and file_digest(str(path)) for path in paths],
        "model file": [file_digest(path) for path, _ in files],
        "list of shapes": [list(benchmark.shapes) for benchmark in benchmarks],
        "options": {**settings, **{name: getattr(args, name) for name in names}},
    }


def execute(args: Namespace, console: Console) -> int:
    from ..bisecting.journal import Journal
    from ..bisecting.search import Search
    from ..reports.findings import render

    repository, history, ends = _history(args)
    task = _task(args, ends, console)
    with contextlib.closing(Folder(args.out, BISECT if args.resume else None)) as folder:
        journal = Journal(folder, task)
        try:
            with two_sides.comparing(args, console, repository, folder) as (comparer, trees):
                steps = _Steps(history, comparer, trees, journal, console, args.fault)
                search = Search(history, steps.ask, Verdict(args.fault), ends[0], ends[-1])
                findings = search.run()
        except Interrupted:
            console.notice(f"to go on: {options.resume_command(args, folder.path)}")
            raise
        journal.finish(findings)
        console.clear()
        write_result(f"{render(search, findings)}\nResults: {folder.path / BISECT}\n")
    return ExitCode.OK if any(not finding.doubt for finding in findings) else ExitCode.NO_ANSWER


@dataclass
class _Steps:
    history: History
    comparer: Comparer
    trees: Checkouts
    journal: Journal
    console: Console
    fault: str

    def ask(self, question: Question) -> dict[str, Reading]:
        from ..reports.findings import reading_text

        readings, problem = self.journal.recall(question), None
        origin = "" if readings is None else " (saved)"
        if readings is None:
            try:
                readings = self._measure(question)
            except Untestable as error:
                if question.cells is None:
                    raise
                readings, problem = {}, str(error)
            self.journal.add(question, readings, problem)
        self.console.line(f"{question.purpose}{origin}: {self.history.title(question.head)}")
        for cell, reading in readings.items():
            self.console.line(f"  {cell}: {reading_text(reading)}")
        if not readings:
            self.console.line(f"  passed over: {problem or 'it cannot be tested'}")
        return readings

    def _measure(self, question: Question) -> dict[str, Reading]:
        from ..bisecting.search import Reading

        base, head = self.history.point(question.base), self.history.point(question.head)
        try:
            pairs = self.comparer.pairs(base, head, question.cells)
            pairs = two_sides.looking_for(self.fault, pairs, question.threshold)
            self.console.start(len(pairs))
            found = self.comparer.measure(pairs, self.console.working_on)
            return {
                c.id: Reading(
                    c.verdict,
                    pair.stopping.threshold or 0,
                    c.time_ratio,
                    c.time_ratio_interval,
                    c.reason,
                )
                for pair, c in zip(pairs, found)
            }
        finally:
            if question.purpose == "candidate" and head.commit:
                self.trees.retire(head.commit)
