"""benchcell diff: compares two saved runs."""

from __future__ import annotations

import contextlib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from ..reports.console import Console
from ..results.folder import COMPARISON, RUN, Folder
from ..results.reading import read_records
from ..results.records import Record, to_line
from ..statistics import verdicts
from . import options, two_sides

USAGE = "OLD NEW [options]"
EXAMPLES = "benchcell diff expected bench-results/latest"


def add_arguments(parser: ArgumentParser) -> None:
    for name in ("old", "new"):
        parser.add_argument(name, type=Path, metavar=name.upper(), help="a run's folder")
    options.add_out(parser)
    parser.add_argument("--strict", action="store_true", help="also fail on a failing cell")


def execute(args: Namespace, console: Console) -> int:
    old, new = _by_id(args.old, console), _by_id(args.new, console)
    comparisons = [
        verdicts.compare_saved(name, old.get(name), new.get(name)) for name in {**old, **new}
    ]
    header = [f"base: {args.old}", f"head: {args.new}"]
    if differences := _machine_differences(old.values(), new.values()):
        header.append(f"The runs come from different machines or builds: {differences}")
    # `latest` stays where it is, since it is often one of the two runs.
    with contextlib.closing(Folder(args.out, latest=False)) as folder:
        folder.write_json(RUN, {"command": args.argv, "header": header})
        folder.replace(COMPARISON, map(to_line, comparisons))
        two_sides.publish(comparisons, header, folder, console, in_turns=False)
    return verdicts.exit_code(comparisons, args.strict)


def _by_id(path: Path, console: Console) -> dict[str, Record]:
    records: dict[str, Record] = {}
    for record in read_records(path, console.notice):
        if record.id in records:
            raise InputError(f"{path} holds {record.id} twice; remove one of the lines")
        records[record.id] = record
    return records


def _machine_differences(old: Iterable[Record], new: Iterable[Record]) -> str:
    found = []
    for key in ("host", "system", "cpu", "cpus", "accelerator", "python", "torch"):
        before, after = (
            sorted({str(value) for r in records if (value := (r.machine or {}).get(key))})
            for records in (old, new)
        )
        if before and after and before != after:
            found.append(f"{key} {', '.join(before)} -> {', '.join(after)}")
    return "; ".join(found)
