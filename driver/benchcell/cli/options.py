"""The options that several commands share, and the plan that they describe."""

from __future__ import annotations

import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..manifest.overrides import Overrides
from ..manifest.settings import settings_with_flags

if TYPE_CHECKING:
    from ..cells import Group
    from ..manifest.benchmarks import Benchmark
    from ..plan.shards import Shard


def add_selection(parser: ArgumentParser, comparing: bool = False) -> None:
    settings = parser.add_argument_group("settings (each replaces the manifest's value)")
    for setting, spec in settings_with_flags(comparing):
        text = setting.description.replace("%", "%%")
        settings.add_argument(setting.option, action="append", metavar=spec.metavar, help=text)
    filters = parser.add_argument_group("filters (each keeps a selected cell's baseline)")
    for flag, name, metavar, text in (
        ("-k", "keep", "PATTERN", "keep cells whose id matches this regular expression"),
        ("-x", "drop", "PATTERN", "leave out cells whose id matches"),
        ("--cell", "cells", "ID", "pick this cell"),
    ):
        filters.add_argument(flag, dest=name, action="append", metavar=metavar, help=text)
    filters.add_argument("--no-skip", action="store_true", help="run the skipped cells too")


def add_targets(parser: ArgumentParser) -> None:
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a manifest, a shipped manifest's name, or a model (default: default)",
    )


def add_shard(parser: ArgumentParser) -> None:
    parser.add_argument("--shard", metavar="I/N", help="only share I (from 1) of N, after filters")


def add_interpreter(parser: ArgumentParser) -> None:
    parser.add_argument("--python", metavar="EXE", help="the interpreter that runs the models")
    parser.add_argument(
        "--launch",
        choices=("fork", "spawn"),
        default="fork" if sys.platform == "linux" else "spawn",
        help="fork children from a template, or start an interpreter for each",
    )


def add_out(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the output folder (default: under bench-results/)"
    )


def python_of(given: str | None, option: str = "--python") -> str:
    from ..manifest.variants import find_python

    return find_python(given, Path.cwd(), option) if given else sys.executable


@dataclass(frozen=True)
class Plan:
    benchmarks: list[Benchmark]
    groups: list[Group]
    unfiltered: list[Group]
    lifted: dict[str, str]  # the reason of each skip that --no-skip has set aside, by id
    shard: Shard | None


def plan_of(args: Namespace, notice: Callable[[str], None]) -> Plan:
    from ..machine.cpus import usable_count
    from ..manifest.targets import load_targets
    from ..plan import expansion, filters, shards

    wanted = None if args.shard is None else shards.parse(args.shard)
    quick = getattr(args, "quick", False)
    benchmarks = load_targets(args.targets, Overrides.from_flags(vars(args)), notice)
    every = expansion.expand(benchmarks, python_of(args.python), usable_count(), notice, quick)
    lifted = {}
    if args.no_skip:
        lifted = {m.cell.id: m.skip.reason for group in every for m in group.members if m.skip}
        every = filters.without_skips(every)
    groups = filters.select(every, args.keep or (), args.drop or (), args.cells or ())
    shard, groups = shards.take(groups, *wanted) if wanted else (None, groups)
    return Plan(benchmarks, groups, every, lifted, shard)


def program() -> list[str]:
    """How to call this benchcell again from the same shell."""
    import shutil

    script = Path(sys.argv[0])
    if script.name != "benchcell":
        return [sys.executable, "-m", "benchcell"]
    on_path = shutil.which("benchcell")
    return ["benchcell" if on_path and script.samefile(on_path) else sys.argv[0]]


def rerun_words(args: Namespace) -> list[str]:
    """With --cell and an id, they run that cell again."""
    words = ["run", *args.targets, *Overrides.from_flags(vars(args)).as_flags()]
    words += ["--python", args.python] if args.python else []
    words += ["--launch", args.launch] if args.launch == "spawn" else []
    words += ["--no-skip"] * args.no_skip + ["--quick"] * getattr(args, "quick", False)
    return words


def resume_command(args: Namespace, folder: Path) -> str:
    words = [*program(), *args.argv] + ["--resume"] * (not args.resume)
    return shlex.join(words if args.out else [*words, "--out", str(folder)])
