"""The options that several commands share, and the parts of a request that they give."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..commands.requests import DEFAULT_BUILD_TIMEOUT, REGRESSIONS, Selection
from ..manifest.overrides import Overrides
from ..manifest.settings import settings_with_flags
from ..processes.machine.launch_context import DEFAULT_LAUNCH, Launch


def add_targets(parser: ArgumentParser) -> None:
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a manifest, a shipped manifest's name, or a model (default: default)",
    )


def add_selection(parser: ArgumentParser, comparing: bool = False) -> None:
    """Adds a flag for each setting that has one in the settings table, and the filters."""
    settings = parser.add_argument_group("settings (each replaces the manifest's value)")
    for setting, flag in settings_with_flags(comparing):
        text = setting.description.replace("%", "%%")
        settings.add_argument(setting.option, action="append", metavar=flag.metavar, help=text)
    filters = parser.add_argument_group("filters (each keeps a selected cell's baseline)")
    for option, name, metavar, text in (
        ("-k", "keep", "PATTERN", "keep cells whose id matches this regular expression"),
        ("-x", "drop", "PATTERN", "leave out cells whose id matches"),
        ("--cell", "cells", "ID", "pick this cell"),
    ):
        filters.add_argument(option, dest=name, action="append", metavar=metavar, help=text)
    filters.add_argument("--no-skip", action="store_true", help="run the skipped cells too")


def add_shard(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--shard", metavar="I/N", help="split the filtered cells into N parts, and take part I"
    )


def add_jobs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--jobs",
        default="1",
        metavar="N|auto",
        help="measure N groups at once, each on its own physical cores or GPU (default: 1)",
    )


def add_interpreter(parser: ArgumentParser) -> None:
    parser.add_argument("--python", metavar="EXE", help="the interpreter that runs the models")
    parser.add_argument(
        "--launch",
        choices=[launch.value for launch in Launch],
        default=DEFAULT_LAUNCH.value,
        help="fork children from a template, or start an interpreter for each",
    )


def add_out(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the output folder (default: under bench-results/)"
    )


def add_regression(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--for",
        dest="regression",
        choices=REGRESSIONS,
        default="slower",
        metavar="CHANGE",
        help=f"what to look for: {', '.join(REGRESSIONS)} (default: slower)",
    )


def add_two_sided(parser: ArgumentParser) -> None:
    """Adds the options that compare, bisect and bisect-step all have."""
    add_targets(parser)
    add_out(parser)
    parser.add_argument("--build", metavar="COMMAND", help="run this once in each side's tree")
    parser.add_argument(
        "--build-timeout",
        metavar="TIME",
        help=f"stop a build that takes longer than this (default: {DEFAULT_BUILD_TIMEOUT})",
    )
    parser.add_argument(
        "--work-dir", type=Path, metavar="DIR", help="keep checkouts, builds and packages here"
    )
    add_interpreter(parser)
    add_selection(parser, comparing=True)


def selection(args: Namespace) -> Selection:
    """Returns what the options of `add_targets` and `add_selection` select."""
    return Selection(
        targets=tuple(args.targets),
        overrides=Overrides.from_flags(vars(args)),
        keep=tuple(args.keep or ()),
        drop=tuple(args.drop or ()),
        cells=tuple(args.cells or ()),
        no_skip=args.no_skip,
    )


def measure_fields(args: Namespace) -> dict[str, Any]:
    """Returns the fields of a MeasureRequest."""
    return {
        "selection": selection(args),
        "out": args.out,
        "python": args.python,
        "launch": Launch(args.launch),
    }


def two_sided_fields(args: Namespace) -> dict[str, Any]:
    """Returns the fields of a TwoSidedRequest."""
    return {
        **measure_fields(args),
        "build": args.build,
        "build_timeout": args.build_timeout,
        "work_dir": args.work_dir,
    }
