"""What compare, diff and the bisect commands share."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..cells import Stopping
from ..errors import InputError, InterpreterNeedsTree
from ..manifest.overrides import Overrides
from ..measure.process_host import ProcessHost
from ..reports.console import Console, write_result
from ..results.comparisons import Comparison
from ..results.folder import COMPARISON, Folder
from ..results.records import to_line
from ..revisions.checkouts import Checkouts
from ..revisions.git import Repository
from . import options

if TYPE_CHECKING:
    from ..comparing.sides import Comparer, Pair
    from ..manifest.benchmarks import Benchmark


def add_arguments(parser: ArgumentParser) -> None:
    options.add_targets(parser)
    options.add_out(parser)
    parser.add_argument("--build", metavar="COMMAND", help="run this once in each side's tree")
    parser.add_argument(
        "--work-dir", type=Path, metavar="DIR", help="keep checkouts and builds here, by commit"
    )
    options.add_interpreter(parser)
    options.add_selection(parser, comparing=True)


def add_fault(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--for", dest="fault", choices=("slower", "broken"), default="slower", help="what is bad"
    )


def find_repository(args: Namespace) -> Repository | None:
    return Repository.around([Path.cwd(), *(Path(t).absolute().parent for t in args.targets)])


def require_repository(args: Namespace) -> Repository:
    if repository := find_repository(args):
        return repository
    raise InputError("a revision needs a git repository; run this inside one")


def interpreter(given: str | None, option: str) -> str:
    """One with {tree} in it cannot be looked for until its side is built."""
    if given and "{tree}" in given:
        return given
    return options.python_of(given, option) if given else sys.executable


def read_manifest(args: Namespace, console: Console) -> list[Benchmark]:
    """As the working tree has it, and before any build, so that a slip shows at once."""
    from ..manifest.reading.text import PathResolver
    from ..manifest.targets import read_targets

    found = read_targets(
        args.targets, Overrides.from_flags(vars(args)), lambda _: None, PathResolver()
    )
    for error in found:
        # It may be a file that only the other side has, or that the build makes.
        if (
            isinstance(error, InputError)
            and args.build
            and not isinstance(error, InterpreterNeedsTree)
        ):
            console.notice(f"before the build: {error}")
    return [benchmark for benchmark in found if not isinstance(benchmark, InputError)]


@contextlib.contextmanager
def comparing(
    args: Namespace,
    console: Console,
    repository: Repository | None,
    folder: Folder | None,
    manifest_commit: str | None = None,
) -> Iterator[tuple[Comparer, Checkouts]]:
    from ..comparing.sides import Comparer, Request

    settings = Overrides.from_flags(vars(args))
    filters = (args.keep or (), args.drop or (), args.cells or ())
    request = Request(
        args.targets, settings, *filters, args.no_skip, getattr(args, "profile", False)
    )
    keep = folder.keep if folder else lambda name, result: result.record
    with ProcessHost(args.launch, console.notice) as host:
        trees = Checkouts(repository, host, args.build, args.work_dir, console.notice)
        homes = [trees.sources(manifest_commit)] if manifest_commit else []
        yield Comparer(request, trees, [*homes, trees.origin], host, keep), trees


def looking_for(fault: str, pairs: Sequence[Pair], threshold: float | None = None) -> list[Pair]:
    """Whether a cell is broken shows in one replicate."""

    def adjusted(old: Stopping) -> Stopping:
        return dataclasses.replace(
            old, quick=fault == "broken", threshold=threshold or old.threshold
        )

    return [dataclasses.replace(pair, stopping=adjusted(pair.stopping)) for pair in pairs]


def measure(
    comparer: Comparer,
    pairs: Sequence[Pair],
    console: Console,
    folder: Folder | None,
    keep: Callable[[Comparison], None],
) -> None:
    console.start(len(pairs))
    for comparison in comparer.measure(pairs, console.working_on):
        if folder:
            folder.append(COMPARISON, [to_line(comparison)])
        keep(comparison)
        console.finished([(comparison.id, comparison.verdict.value)])


def publish(
    comparisons: Sequence[Comparison],
    header: Sequence[str],
    folder: Folder,
    console: Console,
    in_turns: bool,
) -> None:
    from ..reports.comparison import markdown, render

    summary = markdown(comparisons, header, in_turns)
    folder.replace("summary.md", [summary])
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as file:
                file.write(summary)
        except OSError as error:
            console.notice(f"cannot append to GITHUB_STEP_SUMMARY ({path}): {error.strerror}")
    console.clear()
    write_result(render(comparisons, header, folder.path, in_turns))
