"""benchcell compare: times two sides in turns and gives each cell a verdict."""

from __future__ import annotations

import contextlib
import sys
from argparse import ArgumentParser, Namespace

from ..errors import InputError, Interrupted, MachineError
from ..reports.console import Console, write_result
from ..results.comparisons import Comparison
from ..results.folder import RUN, Folder
from ..statistics.verdicts import exit_code
from . import two_sides

USAGE = "[TARGET...] --base REV [options]"
EXAMPLES = """\
benchcell compare bench.yaml --base origin/main
benchcell compare bench.yaml --base v1.2 --build 'make -j' --work-dir ~/.cache/builds
benchcell compare bench.yaml --base-python stable/bin/python --head-python nightly/bin/python"""


def add_arguments(parser: ArgumentParser) -> None:
    for side in ("base", "head"):
        parser.add_argument(
            f"--{side}", metavar="REV", help="a revision (default: the working tree)"
        )
        parser.add_argument(f"--{side}-python", metavar="EXE", help="{tree} is the side's folder")
    parser.add_argument(
        "--strict", action="store_true", help="also fail on failing or inconclusive"
    )
    parser.add_argument(
        "--profile", action="store_true", help="list the operators behind a slow-down"
    )
    two_sides.add_arguments(parser)


def execute(args: Namespace, console: Console) -> int:
    from ..comparing.sides import Point
    from ..reports.comparison import render
    from ..results.run_info import describe_run

    find = two_sides.require_repository if args.base or args.head else two_sides.find_repository
    repository, points, header = find(args), [], []
    for side in ("base", "head"):
        revision, given = getattr(args, side), getattr(args, f"{side}_python")
        python = two_sides.interpreter(
            given or args.python, f"--{side}-python" if given else "--python"
        )
        commit, title = None, "the working tree"
        if repository and revision is not None:
            commit = repository.commit(revision, f"--{side}")
            title = f"{revision} ({repository.title(commit)})"
        points.append(Point(commit, python))
        header.append(f"{side}: {title}" + (f", with {python}" if python != sys.executable else ""))
    if points[0] == points[1]:
        raise InputError("the two sides are the same; name --base REV, or --base-python EXE")
    two_sides.read_manifest(args, console)

    done: list[Comparison] = []
    with contextlib.closing(Folder(args.out)) as folder:
        try:
            with two_sides.comparing(args, console, repository, folder) as (comparer, _):
                pairs = comparer.pairs(points[0], points[1])
                info = {**describe_run(args.argv), "header": header}
                info["thresholds"] = {pair.id: pair.stopping.threshold for pair in pairs}
                info["rerun"] = ["benchcell", *_without(args.argv, ("--out", "--cell"))]
                folder.write_json(RUN, info)
                two_sides.measure(comparer, pairs, console, folder, done.append)
        except Interrupted:
            console.clear()
            with contextlib.suppress(MachineError):
                write_result(render(done, header, folder.path, in_turns=True))
            raise
        two_sides.publish(done, header, folder, console, in_turns=True)
    return exit_code(done, args.strict)


def _without(words: list[str], options: tuple[str, ...]) -> list[str]:
    pairs = zip(["", *words], words)
    return [w for before, w in pairs if before not in options and w.split("=")[0] not in options]
