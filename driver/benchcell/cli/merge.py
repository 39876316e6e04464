"""benchcell merge: joins shards into one run."""

from __future__ import annotations

import contextlib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import ExitCode, InputError
from ..reports.console import Console, write_result
from ..results.folder import RESULTS, RUN, Folder
from ..results.records import to_line
from . import options

USAGE = "DIR... [options]"
EXAMPLES = """\
benchcell merge shard-1 shard-2 shard-3 --out nightly"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="each shard's --out")
    options.add_out(parser)


def execute(args: Namespace, console: Console) -> int:
    from ..reports.formats.table import render
    from ..results.merging import merge
    from ..results.saved import Saved, read_info, read_saved

    folders = []
    for path in args.folders:
        if args.out and args.out.resolve() == path.resolve():
            raise InputError(f"--out: {path} is one of the shards; name a new folder")
        started = (path / RESULTS).exists()
        folders.append(
            read_saved(path, console.notice) if started else Saved(path, read_info(path), [])
        )
    merger = merge(folders)
    records = [record for _, record in merger.records]
    info = {key: value for key, value in merger.shards[0].info.items() if key != "shard"}
    info["shards"] = [
        {"shard": str(one.shard)}
        | {key: one.info.get(key) for key in ("started", "machine", "environment", "workers")}
        for one in merger.shards
    ]
    info["header"] = [f"Incomplete merge: {problem}" for problem in merger.problems]
    with contextlib.closing(Folder(args.out)) as folder:
        for shard, record in merger.records:
            folder.copy_files(record, shard.folder)
        folder.write_json(RUN, info)
        folder.replace(RESULTS, map(to_line, records))
    write_result(render([Saved(folder.path, info, records)]))
    for problem in merger.problems:
        console.notice(problem)
    return ExitCode.FAILED if merger.problems else ExitCode.OK
