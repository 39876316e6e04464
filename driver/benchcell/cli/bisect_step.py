"""benchcell bisect-step: judges the working tree against a good commit, for `git bisect run`."""

from __future__ import annotations

import contextlib
import re
from argparse import ArgumentParser, Namespace

from ..errors import ExitCode, InputError
from ..reports.console import Console, write_result
from ..results.comparisons import Comparison, Verdict
from ..results.folder import Folder, new_subfolder
from ..results.records import Status
from ..revisions.checkouts import Untestable
from ..statistics.verdicts import step_code
from . import two_sides

USAGE = "[TARGET...] --good REV [options]"
EXAMPLES = """\
git bisect start main v1.2
git bisect run benchcell bisect-step bench.yaml --good v1.2"""

_WORDS = {ExitCode.OK: "good", ExitCode.FAILED: "bad", ExitCode.CANNOT_JUDGE: "cannot be judged"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--good", metavar="REV", required=True, help="a commit known to be good")
    two_sides.add_fault(parser)
    two_sides.add_arguments(parser)


def execute(args: Namespace, console: Console) -> int:
    from ..comparing.sides import Point
    from ..reports.comparison import render

    repository = two_sides.require_repository(args)
    start = repository.bisect_start()
    # HEAD moves at every step; the user means the one that they started from.
    revision = re.sub(r"^(HEAD|@)(?=$|[~^])", start or "HEAD", args.good)
    good = repository.commit(revision, "--good")
    head, python = repository.commit("HEAD", "HEAD"), two_sides.interpreter(args.python, "--python")
    candidate = Point(None, python)
    if repository.has_stale_submodules():  # git bisect does not update them
        console.notice("the submodules are not at this commit's versions; timing a checkout of it")
        candidate = Point(head, python)
    done: list[Comparison] = []
    with contextlib.ExitStack() as stack:
        folder = None
        if args.out:  # git runs one command line many times, so each step gets a subfolder
            folder = Folder(new_subfolder(args.out, head[:12]))
            stack.callback(folder.close)
        comparer, _ = stack.enter_context(
            two_sides.comparing(args, console, repository, folder, start)
        )
        comparer.plan(Point(good, python))  # a good end that does not build aborts the bisect
        try:
            pairs = comparer.pairs(Point(good, python), candidate)
        except Untestable as error:
            console.notice(f"this commit cannot be judged: {error}")
            return ExitCode.CANNOT_JUDGE
        pairs = two_sides.looking_for(args.fault, pairs)
        two_sides.measure(comparer, pairs, console, folder, done.append)
    header = [f"base: {repository.title(good)}", f"head: {repository.title(head)}"]
    console.clear()
    write_result(render(done, header, folder.path if folder else None, in_turns=True))
    if not any(found.base and found.base.status is Status.OK for found in done):
        raise InputError("no cell is ok at --good, so no commit can be judged against it")
    code = step_code(done, Verdict(args.fault))
    write_result(f"This commit: {_WORDS[code]}\n")
    return code
