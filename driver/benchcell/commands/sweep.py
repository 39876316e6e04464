"""Measures the groups of run, compare and fastest: it resumes, saves, orders and shows progress."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Generic

from .. import signals
from ..cells import Group
from ..errors import InputError, Interrupted, MachineError
from ..execute.executor import Executor, GroupDone, Method, measure_whole
from ..execute.session import Session
from ..manifest.plan.shards import Shard
from ..requests.commands import LongRequest
from ..results.folder import DROPPED, Folder
from ..results.records import to_line
from ..results.resume import Line, Resumption
from ..results.run_info import RunInfo, read_info
from ..units import count_text
from ..version import code_digest


class Sweep(abc.ABC, Generic[Line]):
    """A command in progress, which saves a line for each cell as soon as its group has finished.

    A subclass says which saved lines are still valid, and what lines a measured group gives.
    """

    file: str  # the name of the file that holds the lines

    def __init__(self, request: LongRequest, session: Session, folder: Folder) -> None:
        self.session, self.folder = session, folder
        self.is_resuming = request.resume and (folder.path / self.file).exists()
        self.earlier = read_info(folder.path) if self.is_resuming else RunInfo()
        self.lines: dict[str, Line] = {}  # by id, in the order of the file
        self.sources: dict[str, str] = {}  # a digest of each imported file, by its relative path

    @abc.abstractmethod
    def read(self) -> list[Line]:
        """Reads the lines that the folder holds."""

    @abc.abstractmethod
    def resume(self, saved: Mapping[str, Line], executor: Executor) -> Resumption[Line]:
        """Decides what to keep and what to measure. It changes nothing in the folder."""

    @abc.abstractmethod
    def describe(self, groups: Sequence[Group]) -> RunInfo:
        """Returns run.json, given the groups that are about to be measured."""

    @abc.abstractmethod
    def save(self, done: GroupDone) -> list[tuple[str, str]]:
        """Saves a group with `put`. Returns each newly finished cell's id, and how it went."""

    def start(self) -> None:
        """Prepares the folder's other files, once the outdated lines have been set aside."""

    def method_now(self, group: Group, executor: Executor) -> Method:
        return measure_whole

    def count_cells(self, group: Group) -> int:
        return len(group.members)

    def measure(
        self, executor: Executor, groups: Sequence[Group], order: Iterable[str], shard: Shard | None
    ) -> None:
        """Measures the groups that need it, and leaves the lines in the `order` of their ids."""
        if self.is_resuming:
            groups = self._keep_valid_lines(executor, shard)
        self.start()
        finished = executor.submit(groups, lambda group: self.method_now(group, executor))
        jobs = 1 if executor.workers else executor.at_once
        if self.lines:
            jobs = max(jobs, self.earlier.jobs or 1)
        start = replace(self.describe(groups), shard=shard, jobs=jobs)

        def latest_info() -> RunInfo:
            sources = dict(self.sources) if shard else None  # `merge` compares them
            return replace(start, workers=dict(executor.workers) or None, sources=sources)

        self._latest_info = latest_info
        self.folder.write_info(latest_info())
        self.folder.append(self.file, [])  # so that the file exists even if no cell is measured
        self._save_each(finished, groups, order)

    def measure_again(
        self, executor: Executor, groups: Sequence[Group], order: Iterable[str]
    ) -> None:
        """Replaces the lines of some groups, after `measure`."""
        finished = executor.submit(groups, lambda group: self.method_now(group, executor))
        self._save_each(finished, groups, order)

    def _save_each(
        self, finished: Iterable[GroupDone], groups: Sequence[Group], order: Iterable[str]
    ) -> None:
        info = self._latest_info()
        self.session.listener.start(sum(map(self.count_cells, groups)))
        for done in finished:
            with signals.deferred():  # a group is saved completely or not at all
                outcomes = self.save(done)
                if self._latest_info() != info:
                    self.folder.write_info(info := self._latest_info())
            if outcomes:
                self.session.listener.finished(outcomes)
        self.folder.require_intact()
        self._rewrite([cell_id for cell_id in order if cell_id in self.lines])

    def put(self, lines: Sequence[Line], replaced: Iterable[str] = ()) -> None:
        """Saves lines, in place of any with the same ids or with the `replaced` ones."""
        gone = {*replaced, *(line.id for line in lines)} & self.lines.keys()
        if gone:
            self._rewrite([cell_id for cell_id in self.lines if cell_id not in gone], lines)
        else:
            self.folder.append(self.file, map(to_line, lines))
        self.lines |= {line.id: line for line in lines}

    def _rewrite(self, ids: list[str], added: Sequence[Line] = ()) -> None:
        """Leaves the lines with these ids in the file, in this order, followed by new ones."""
        if ids != list(self.lines):
            with (self.folder.path / self.file).open(encoding="utf-8") as file:
                text_of: dict[str, str] = dict(zip(self.lines, file))
            self.folder.replace(self.file, [*map(text_of.__getitem__, ids), *map(to_line, added)])
            self.lines = {cell_id: self.lines[cell_id] for cell_id in ids}

    def _keep_valid_lines(self, executor: Executor, shard: Shard | None) -> list[Group]:
        """Moves the other lines to dropped.jsonl, and returns the groups to measure."""
        folder, earlier, notice = self.folder, self.earlier, self.session.listener.notice
        if earlier.shard and shard and str(earlier.shard) != str(shard):
            raise InputError(
                f"{folder.path} holds shard {earlier.shard}; give each shard its own --out"
            )
        saved = {line.id: line for line in self.read()}
        resumption = self.resume(saved, executor)
        if earlier.benchcell and earlier.code != code_digest():
            problem = f"the saved results are from other code, benchcell {earlier.producer}"
            if resumption.kept:  # only a filter can have kept them
                raise InputError(
                    f"--resume: {problem}, so all of them must be measured again; name the target "
                    "without -k, -x and --cell, or use another --out"
                )
            notice(f"{problem}, so they are out of date")
        self.lines = {line.id: line for line in resumption.kept}
        if dropped := [line for line in saved.values() if line.id not in self.lines]:
            folder.set_aside([to_line(line) for line in dropped])
            notice(f"moved {count_text(len(dropped), 'earlier result')} to {folder.path / DROPPED}")
        folder.replace(self.file, map(to_line, self.lines.values()))
        notice(f"keeping {count_text(len(self.lines), 'cell')}")
        for reason, count in resumption.reasons.items():
            notice(f"running {count_text(count, 'cell')} because {reason}")
        return resumption.to_run

    @contextlib.contextmanager
    def stopping_early(self, show: Callable[[], None]) -> Iterator[None]:
        """Calls `show` if the block stops in a way that can be resumed, and raises again."""
        try:
            yield
        except (Interrupted, MachineError):
            show()
            raise
        except InputError:  # as when an unsuitable worker joins the cluster
            if self.lines:
                show()
            raise
