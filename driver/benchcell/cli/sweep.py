"""A plan, the place where its groups are measured, and the folder that its records go to."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from benchcell_child.contract.paths import file_digest

from .. import signals, units
from ..cells import CODE, PROFILE, Group
from ..errors import InputError
from ..reports.console import Console
from ..results.folder import RESULTS, RUN, Folder
from ..results.reading import read_records
from ..results.records import Measured, Record, to_line
from . import options

if TYPE_CHECKING:
    from ..cluster.client import Cluster
    from ..measure.local import Local

_DROPPED = "dropped.jsonl"


class Sweep:
    def __init__(self, args: Namespace, console: Console) -> None:
        self._args, self._console = args, console
        self.plan = options.plan_of(args, console.notice)
        self._done: dict[str, Record] = {}
        self._sources: dict[str, str] = {}  # a digest of each of the user's files that was imported
        with contextlib.ExitStack() as stack:
            # First, so that a cluster that cannot be used leaves no folder behind.
            self._venue = stack.enter_context(self._choose_venue())
            self.folder = Folder(args.out, RESULTS if args.resume else None)
            stack.callback(self.folder.close)
            self.close = stack.pop_all().close

    def _choose_venue(self) -> contextlib.AbstractContextManager[Local | Cluster]:
        args, notice = self._args, self._console.notice
        if args.cluster is None:
            from ..measure.local import Local

            return Local(args.launch, notice)
        from ..cluster.client import Cluster

        return Cluster(args.cluster, args.launch, self.plan.groups, notice)

    def records(self) -> list[Record]:
        """Those so far, in the plan's order."""
        planned = (member.cell.id for group in self.plan.groups for member in group.members)
        return [self._done[cell_id] for cell_id in planned if cell_id in self._done]

    def measure(self) -> None:
        from ..results.run_info import describe_run

        args, console = self._args, self._console
        resuming = args.resume and (self.folder.path / RESULTS).exists()
        passes = (*[CODE] * args.dump_code, *[PROFILE] * args.profile)
        groups = self._resume(passes) if resuming else self.plan.groups
        groups = [dataclasses.replace(group, extra_passes=passes) for group in groups]
        info = describe_run(args.argv, self.plan.benchmarks)
        info["rerun"] = ["benchcell", *options.rerun_words(args)]
        info |= {"shard": vars(self.plan.shard)} if self.plan.shard else {}
        self._describe(info, first=True)
        self.folder.append(RESULTS, [])
        console.start(sum(len(group.members) for group in groups))
        for results in self._venue.measure(groups, console.working_on):
            for result in results:
                self._sources.update(result.sources)
            self._describe(info)
            self._save(results)
        self._put_in_order()

    def _describe(self, info: dict[str, Any], first: bool = False) -> None:
        """Writes run.json, and again when it has more to say."""
        learnt: dict[str, Any] = (
            {"workers": dict(self._venue.workers)} if self._venue.workers else {}
        )
        if self.plan.shard:  # for merge, which sees checkouts in different places
            learnt["sources"] = {os.path.relpath(path): d for path, d in self._sources.items()}
        if first or any(info.get(key) != value for key, value in learnt.items()):
            info |= learnt
            self.folder.write_json(RUN, info)

    def _save(self, results: Sequence[Measured]) -> None:
        with signals.deferred():
            records = [self.folder.keep(result.record.id, result) for result in results]
            self.folder.append(RESULTS, map(to_line, records))
            self._done.update({r.id: dataclasses.replace(r, processes=()) for r in records})
        self._console.finished(
            [(r.id, f"{r.status} {units.time_text(r.time_s)}".rstrip()) for r in records]
        )

    def _put_in_order(self) -> None:
        """A cluster, or a resumed run, ends groups in another order than the plan's."""
        planned = [m.cell.id for group in self.plan.unfiltered for m in group.members]
        if (order := [cell for cell in planned if cell in self._done]) != list(self._done):
            lines = dict(zip(self._done, (self.folder.path / RESULTS).read_text().splitlines(True)))
            self.folder.replace(RESULTS, (lines[cell] for cell in order))

    def _resume(self, passes: Sequence[str]) -> list[Group]:
        from ..results.resume import resume
        from ..results.saved import Saved, read_info

        plan, folder, notice = self.plan, self.folder, self._console.notice
        held = Saved(folder.path, read_info(folder.path), []).shard
        if held and plan.shard and str(held) != str(plan.shard):
            raise InputError(f"{folder.path} holds shard {held}; give each shard its own --out")
        saved = read_records(folder.path, notice)
        found = resume(plan.groups, plan.unfiltered, saved, self._venue.build_of)
        if found.strays:
            folder.append(_DROPPED, map(to_line, found.strays))
            cells = units.count_text(len(found.strays), "cell")
            notice(f"{cells} no longer planned: moved to {folder.path / _DROPPED}")
        folder.replace(RESULTS, map(to_line, found.kept))
        self._done.update({record.id: record for record in found.kept})
        paths = {path for r in found.kept for one in r.processes for path in one.sources}
        self._sources = {path: file_digest(path) for path in paths}
        notice(f"keeping {units.count_text(len(found.kept), 'cell')}")
        for kind in passes:
            timed = [
                r for r in found.kept if r.time_s and (kind != CODE or r.compile_s is not None)
            ]
            if lacking := sum(not folder.has_files(kind, record) for record in timed):
                notice(f"{lacking:,} of them have nothing under {kind}/; for that, use a new --out")
        for reason, count in found.reasons.items():
            notice(f"running {units.count_text(count, 'cell')} because {reason}")
        return found.to_run
