"""Searches one group for its fastest way: a first look at each, and then a final of the leaders."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from benchcell_child.contract.catalogue import fuser_entry

from ...cells import CODE, Group, Member, Racing, Stopping
from ...execute.executor import GroupDone
from ...measure.group import measure_group
from ...measure.outcome import scaled
from ...measure.runner import Host, Progress
from ...processes.scratch import remove_tree
from ...results.fastest import Fastest
from ...results.records import Measured, Record, Status, WarningCode, is_fragile, is_unchecked
from . import choices
from .members import as_way, code_of
from .table import WAY_BY_NAME

OPTIMIZE_FILE = "optimize.py"
_OUT_OF_TIME = "--time-limit left no time for it"
_STOPPED = "--time-limit stopped it"
_FOR_LACK_OF_TIME = (_OUT_OF_TIME, _STOPPED)
_SHORTEST_TRY_S = 2.0
_LATENCY_CALLS, _FEWEST_LATENCY_CALLS, _LATENCY_S = 1000, 200, 30.0
_DRIFT = 1.25  # a median that is over a limit by more than this is not merely a slow moment
_WARNINGS_OF_THE_CHECK = (WarningCode.NONDETERMINISTIC, WarningCode.CACHED, WarningCode.UNCHECKED)
_COMPILER_SET_UP_S = 20.0  # about what inductor takes before its first model; it cannot be stopped


def was_cut_short(answer: Fastest) -> bool:
    """Whether --time-limit kept the search from trying a way."""
    return any(reason in _FOR_LACK_OF_TIME for reason in answer.not_tried.values())


@dataclass(frozen=True)
class Search:
    """The method that searches a group. It yields the ways so far each time that one finishes."""

    question: Fastest  # the bounds that were given, in an answer that is still empty
    limit_s: float
    from_table: bool  # only the table's ways may be left out as hopeless
    earlier: Sequence[Measured] = ()  # ways that an interrupted search has measured
    folder: str | None = None  # for exports and packages, if they are to outlast the search

    def __call__(self, group: Group, host: Host, progress: Progress) -> Iterator[GroupDone]:
        caches = host.new_folder()
        try:
            yield from _WaySearch(
                self, replace(group, kept_caches=str(caches)), host, progress
            ).run()
        finally:
            remove_tree(caches)


class _WaySearch:
    """A search in progress."""

    def __init__(self, search: Search, group: Group, host: Host, progress: Progress) -> None:
        self._group, self._stopping = group, group.stopping
        self._host, self._progress = host, progress
        self._question, self._from_table = search.question, search.from_table
        self._saves = search.question.only_saved_ways
        self._admits_loss, folder = search.question.admits_loss, search.folder or group.kept_caches
        self._deadline = host.now() + search.limit_s
        self._members = {
            member.cell.fuser.name: as_way(member, folder, self._saves) for member in group.members
        }
        self._earlier = {result.record.fuser: result for result in search.earlier}
        self._results: dict[str, Measured] = {}
        self._cost_s: dict[str, float] = {}  # of each way's first look
        self._not_tried: dict[str, str] = {}
        self._baseline: str | None = None  # the first way that works
        self._too_slow: list[str] = []  # the ways that are over --max-p99
        self._p99_s: dict[str, float] = {}

    def run(self) -> Iterator[GroupDone]:
        for name in self._members:
            if earlier := self._earlier.get(name):
                if choices.loses_precision(earlier.record):
                    self._judge_by_snr(name)
                self._note(name, earlier, cost_s=_SHORTEST_TRY_S + (earlier.record.compile_s or 0))
            elif reason := self._why_not_try(name) or self._take_first_look(name):
                self._not_tried[name] = reason
            else:
                yield GroupDone(self._latest_results(), is_partial=True)
        if self._baseline:
            self._hold_final(self._baseline)
        while self._question.max_p99_s and (leader := self._leader_without_p99()):
            self._measure_p99(leader, self._question.max_p99_s)
        yield GroupDone(self._latest_results(), answer=self._answer())

    @property
    def _records(self) -> dict[str, Record]:
        return {name: result.record for name, result in self._results.items()}

    @property
    def _contenders(self) -> list[Record]:
        """The ways that a limit on the latency has not ruled out."""
        limit_s = (self._question.max_p99_s or math.inf) * _DRIFT
        records = (x for x in self._records.values() if x.fuser not in self._too_slow)
        return [record for record in records if (record.time_s or 0) <= limit_s]

    def _left_s(self) -> float:
        return self._deadline - self._host.now()

    def _why_not_try(self, name: str) -> str | None:
        if self._baseline is None:
            failed = (one for one in self._results if self._members[one].cell.is_plain_eager)
            return "the model does not run in eager" if any(failed) else None
        if (
            self._saves
            and getattr(fuser_entry(self._members[name].cell.fuser.use), "module", "") == "dynamo"
        ):
            return "it compiles in every process, so it cannot be saved; aoti is its saved form"
        if self._from_table:
            hopeless = [one for one, why in self._not_tried.items() if why not in _FOR_LACK_OF_TIME]
            way, floor = WAY_BY_NAME[name], self._admits_loss
            if reason := choices.why_not_try(way, self._records, hopeless, self._baseline, floor):
                return reason
        is_first_to_compile = self._needs_set_up(name) and not any(
            map(self._needs_set_up, self._results)
        )
        needed_s = _SHORTEST_TRY_S + (_COMPILER_SET_UP_S if is_first_to_compile else 0.0)
        return _OUT_OF_TIME if self._time_for_a_look() < needed_s else None

    def _needs_set_up(self, name: str) -> bool:
        entry = fuser_entry(self._members[name].cell.fuser.use)
        return entry is not None and entry.priming is not None

    def _time_for_a_look(self) -> float:
        """Returns how long the next way may take, so that the final can still be held."""
        leaders = self._finalists()[:1]
        return min(
            self._left_s() * 2 / 3, self._left_s() - sum(map(self._cost_s.__getitem__, leaders))
        )

    def _take_first_look(self, name: str) -> str | None:
        """Times one process of a way against the baseline. Returns a reason if it was cut short."""
        member, started = self._members[name], self._host.now()
        limit_s = self._time_for_a_look() if self._baseline else math.inf
        is_limited = limit_s < member.cell.timeout_s
        result = self._look_at(member, limit_s)
        if is_limited and result.record.status is Status.TIMEOUT:
            return _STOPPED
        if self._may_pass_by_snr(result.record):
            result = self._look_at(self._judge_by_snr(name), limit_s)
        self._note(name, result, cost_s=self._host.now() - started)
        return None

    def _judge_by_snr(self, name: str) -> Member:
        self._members[name] = self._members[name].with_cell(by_snr=True)
        return self._members[name]

    def _note(self, name: str, result: Measured, cost_s: float) -> None:
        """Keeps a way's first look. The first way that is sound becomes the baseline."""
        record, self._results[name], self._cost_s[name] = result.record, result, cost_s
        is_proven = self._members[name].cell.is_plain_eager or not is_unchecked(record)
        is_sound = record.status is Status.OK and is_proven and not is_fragile(record)
        if self._baseline is None and is_sound:
            self._baseline = name

    def _look_at(self, member: Member, limit_s: float) -> Measured:
        member = member.with_cell(timeout_s=min(member.cell.timeout_s, limit_s))
        members = [self._members[self._baseline]] if self._baseline else []
        stopping = replace(self._stopping, quick=True)
        return self._measure([*members, member], stopping)[-1]

    def _may_pass_by_snr(self, record: Record) -> bool:
        """Whether a way that failed the ordinary check is one that the user's bounds admit."""
        if not self._admits_loss or record.status is not Status.WRONG:
            return False
        snr_db = (record.accuracy or {}).get("snr_db")  # there is none if a dtype differs
        is_close = snr_db is None or snr_db >= (self._question.min_snr_db or 0.0)
        return is_close and not choices.loses_precision(record)

    def _measure(self, members: list[Member], stopping: Stopping) -> list[Measured]:
        group = replace(self._group, members=tuple(members), stopping=stopping)
        return measure_group(group, self._host, self._progress)

    def _finalists(self) -> list[str]:
        """Returns the leaders that have not been in a final."""
        assert self._baseline is not None
        leaders = choices.finalists(self._contenders, self._baseline, self._admits_loss)
        return [record.fuser for record in leaders if record.speedup_interval is None]

    def _hold_final(self, baseline: str) -> None:
        """Measures the leaders in new processes, so that no figure is the luckiest of many.

        If a leader fails there or was only lucky, the ways behind it get a final too.
        """
        had_final: set[str] = set()
        while names := [name for name in self._finalists() if name not in had_final]:
            if had_final and self._left_s() <= 0:
                return
            while len(names) > 1 and sum(self._cost_s[name] for name in names) > self._left_s():
                names.pop()
            had_final.update(names)
            ids = ", ".join(self._members[name].cell.id for name in names)
            self._host.notice(f"measuring the leaders again: {ids}")
            budget_s = min(self._stopping.budget_s, max(self._left_s(), 0.0) / (2 * len(names)))
            members = [self._members[name].with_cell(check=False) for name in (baseline, *names)]
            race = Racing(precision=self._stopping.precision, budget_s=budget_s)
            base, *results = self._measure(members, race)
            if base.record.status is not Status.OK:
                self._results[baseline], self._baseline = base, None
                return
            for name, result in zip((baseline, *names), (base, *results)):
                first = self._results[name]  # only the first look compiled from an empty cache
                compile_s = first.record.compile_s if result.record.time_s else None
                found = (x for x in first.record.warnings if x.code in _WARNINGS_OF_THE_CHECK)
                record = replace(
                    result.record,
                    compile_s=compile_s,
                    accuracy=first.record.accuracy,
                    warnings=tuple(dict.fromkeys([*result.record.warnings, *found])),
                    latency=result.record.latency or first.record.latency,
                )
                self._results[name] = replace(result, record=record, log=first.log + result.log)

    def _winner(self, admit_loss: bool) -> tuple[Record | None, list[Record]]:
        if self._baseline is None:
            return None, []
        behind = [name for name, result in self._results.items() if result.is_behind]
        return choices.winner_and_ties(self._contenders, self._baseline, admit_loss, behind)

    def _leader_without_p99(self) -> Record | None:
        winner, _ = self._winner(self._admits_loss)
        return winner if winner and winner.fuser not in self._p99_s else None

    def _measure_p99(self, leader: Record, limit_s: float) -> None:
        """Times the leader's single calls. If it is over the limit, the next ways get a final."""
        name, call_s = leader.fuser, leader.time_s or limit_s
        calls = min(max(int(_LATENCY_S / call_s), _FEWEST_LATENCY_CALLS), _LATENCY_CALLS)
        member = self._members[name]
        timeout_s = member.cell.timeout_s + 4 * calls * call_s
        member = member.with_cell(check=False, latency_calls=calls, timeout_s=timeout_s)
        timed = self._measure([member], replace(self._stopping, quick=True))[0].record
        # If there are too few calls for a 99th percentile, the slowest stands for it.
        self._p99_s[name] = (
            timed.latency.p99_s or timed.latency.max_s if timed.latency else math.inf
        )
        record = replace(leader, latency=timed.latency, wall_latency=timed.wall_latency)
        self._results[name] = replace(self._results[name], record=record)
        if self._p99_s[name] > limit_s and self._baseline:
            self._too_slow.append(name)
            self._hold_final(self._baseline)

    def _latest_results(self) -> list[Measured]:
        """Returns the latest result of each way that was tried, with its code."""
        baseline_s = self._records[self._baseline].time_s if self._baseline else None
        return [
            replace(
                result,
                record=_beside(result.record, baseline_s),
                files={CODE: {OPTIMIZE_FILE: code_of(self._members[name], result.record)}}
                if result.record.time_s
                else {},
            )
            for name, result in self._results.items()
        ]

    def _answer(self) -> Fastest:
        cell = next(iter(self._members.values())).cell
        contenders = self._contenders
        answer = replace(
            self._question,
            benchmark=cell.benchmark,
            shape=cell.workload.shape,
            group=cell.group,
            baseline_fuser=self._baseline,
            too_slow=[name for name, one in self._records.items() if one not in contenders],
            not_tried=self._not_tried,
            tolerances={
                name: tolerance
                for name, record in self._records.items()
                if (tolerance := self._members[name].cell.tolerance) is not None
                and not (choices.loses_precision(record) or self._members[name].cell.is_plain_eager)
            },
        )
        (winner, ties), baseline = self._winner(self._admits_loss), self._baseline
        if winner is None or baseline is None:
            return answer
        lossless: Record | None = winner
        if choices.loses_precision(winner):
            lossless = next(iter(choices.ranked(contenders, baseline, admit_loss=False)), None)
        return replace(
            answer,
            fuser=winner.fuser,
            speedup=choices.speedup_of(winner, baseline),
            speedup_interval=choices.interval_of(winner, baseline),
            ties=[record.fuser for record in ties],
            lossless_fuser=lossless.fuser if lossless else None,
            p99_s=self._p99_s.get(winner.fuser),
            items_per_s=choices.throughput_of(winner) if answer.max_p99_s else None,
        )


def _beside(record: Record, baseline_s: float | None) -> Record:
    """Scales a way's times to the baseline's last one, since the machine's speed drifts."""
    if not (baseline_s and record.speedup and record.time_s):
        return record
    return scaled(record, baseline_s / record.speedup / record.time_s)
