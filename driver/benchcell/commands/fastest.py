"""Finds the fastest correct way to run each model and shape, and saves what it found."""

from __future__ import annotations

import contextlib
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path

from benchcell_child.contract.catalogue import FUSERS, split_file_reference

from .. import signals
from ..cells import Group
from ..errors import InputError
from ..manifest.overrides import Overrides
from ..manifest.plan.expansion import with_real_weights
from ..manifest.reading import quantities
from ..manifest.reading.values import CommandLine, Node, Value
from ..reports.fastest import file_header
from ..results.fastest import FASTEST, Fastest
from ..results.folder import RESULTS, Folder
from ..results.outputs import CODE, check_output, write_output
from ..results.records import Record, to_line
from ..search.ways import choices
from ..search.ways.table import WAY_BY_NAME, WAYS
from .planning import Plan, make_plan
from .requests import MeasureRequest, flag_words
from .saving import describe_start, save_files
from .session import Session
from .way_search import WaySearch

_IMPORTED_LIBRARIES = ("numpy", "onnx", "onnxruntime", "onnxscript", "torch", "torchao")


@dataclass(frozen=True, kw_only=True)
class FastestRequest(MeasureRequest):
    """What `benchcell fastest` is asked to do. Each field is the option of that name."""

    min_snr_db: str | None = None
    time_limit: str | None = None  # as in "5m"
    output: Path | None = None

    @property
    def names_fusers(self) -> bool:
        overrides = self.selection.overrides
        return "fusers" in overrides.words or "fusers" in overrides.data

    def floor_db(self) -> float | None:
        if self.min_snr_db is None:
            return None
        with contextlib.suppress(ValueError):
            if math.isfinite(floor := float(self.min_snr_db.lower().removesuffix("db"))):
                return floor
        raise InputError(f"--min-snr-db must be a number such as 30, not {self.min_snr_db!r}")

    def limit_s(self) -> float:
        if (text := self.time_limit) is None:
            return math.inf
        return quantities.duration(Value(text, CommandLine("--time-limit", Path(), Node(text))))

    def rerun_words(self) -> list[str]:
        """Returns the arguments that try one way again, once `--cell ID` is added to them."""
        floor = flag_words("--min-snr-db", self.min_snr_db)
        return ["fastest", *self.selection.target_words(), *self.shared_flags(), *floor]

    def command_words(self) -> list[str]:
        return [
            *self.rerun_words(),
            *self.selection.pattern_flags(),
            *flag_words("--cell", *self.selection.cells),
            *flag_words("--time-limit", self.time_limit),
            *flag_words("--output", self.output),
            *flag_words("--out", self.out),
        ]


@dataclass(frozen=True)
class FastestResult:
    """The answer for each group, and the record of every way that was tried."""

    folder: Path
    answers: list[Fastest]
    records: list[Record]


def fastest(request: FastestRequest, session: Session) -> FastestResult:
    """Searches each group in turn. Each gets an equal share of the time that is left."""
    floor_db, limit_s = request.floor_db(), request.limit_s()
    plan, groups = _plan(request, session)
    if request.output:
        _check_output(request.output, groups)
    # A way that is picked by name is tried, whatever the others have shown.
    from_table = not (request.names_fusers or request.selection.cells)
    answers: list[Fastest] = []
    records: list[Record] = []
    with session.on_this_machine(request.launch), Folder(request.out) as folder:
        deadline = session.host.now() + limit_s
        info = describe_start(request.command_words(), plan.benchmarks)
        rerun = ("benchcell", *request.rerun_words())
        folder.write_info(replace(info, rerun=rerun, planned_cases=len(groups)))
        session.listener.start(sum(len(group.members) for group in groups))
        for done, group in enumerate(groups):
            now = session.host.now()
            own_deadline = now + (deadline - now) / (len(groups) - done)
            search = WaySearch(group, session, floor_db, own_deadline, from_table)
            try:
                search.run()
            finally:  # what an interrupted search has measured is kept, but is no answer
                with signals.deferred():
                    saved = [save_files(folder, one.record.id, one) for one in search.results()]
                    folder.append(RESULTS, map(to_line, saved))
            records += saved
            answers.append(search.answer())
            folder.write_json(FASTEST, answers)
    if request.output and (winner := answers[0].fuser):
        header = file_header(answers[0], records, search.member(winner))
        write_output(request.output, header + search.source_of(winner), CODE)
    return FastestResult(folder.path, answers, records)


def _plan(request: FastestRequest, session: Session) -> tuple[Plan, list[Group]]:
    """Plans a cell for each way. Every way's precision is judged against plain eager's."""

    def plan_with(overrides: Overrides) -> Plan:
        selection = replace(request.selection, overrides=overrides)
        return make_plan(selection, session.listener.notice, python=request.python)

    overrides = request.selection.overrides
    if not request.names_fusers:
        ways = [way.manifest_entry for way in WAYS]
        plan = plan_with(replace(overrides, data={**overrides.data, "fusers": ways}))
        groups = list(map(_with_ways_that_apply, plan.groups))
    else:
        plan = plan_with(replace(overrides, known_variants=_ways_as_variants()))
        groups = list(map(_with_eager_first, plan.groups))
    # A case that the manifest skips as a whole is not a case without a winner.
    groups = [group for group in groups if not all(member.skip for member in group.members)]
    return plan, list(map(with_real_weights, groups))


def _ways_as_variants() -> tuple[dict[str, object], ...]:
    return tuple(way.manifest_entry for way in WAYS if way.name not in FUSERS)


def _with_ways_that_apply(group: Group) -> Group:
    workload = group.members[0].cell.workload
    members = (
        m for m in group.members if choices.applies(WAY_BY_NAME[m.cell.fuser.name], workload)
    )
    return replace(group, members=tuple(members))


def _with_eager_first(group: Group) -> Group:
    """Makes eager the baseline if it is listed, and the group's dtype the one to compare with."""
    members = []
    for member in group.members:
        workload = member.cell.workload
        dtype = dict(member.cell.replaced_axes).get("dtype")
        cell = replace(member.cell, workload=replace(workload, baseline_dtype=dtype))
        members.append(replace(member, cell=cell))
    members.sort(key=lambda member: member.cell.fuser.name != "eager")
    return replace(group, members=tuple(members))


def _check_output(output: Path, groups: list[Group]) -> None:
    """Raises now for an --output that could not be written after the search, or must not be."""
    if len(groups) != 1:
        raise InputError(
            f"--output needs one model and shape, and there are {len(groups)}; choose one with "
            "--shape or -k"
        )
    if output.suffix != ".py" or output.is_dir():
        raise InputError(f"--output must name a Python file, such as fast.py, not {output}")
    if output.stem in _IMPORTED_LIBRARIES:
        raise InputError(f"--output: {output} would hide the library {output.stem}; rename it")
    nearest = next(
        path for path in (output.absolute(), *output.absolute().parents) if path.exists()
    )
    is_blocked = nearest != output.absolute() and not nearest.is_dir()
    if is_blocked or not os.access(nearest, os.W_OK):
        raise InputError(f"--output: cannot write to {output}; choose another place")
    for cell in (member.cell for member in groups[0].members):
        for in_file in map(split_file_reference, (cell.workload.model, *cell.fuser.references)):
            if in_file and Path(in_file[0]).resolve() == output.resolve():
                raise InputError(f"--output: {output} is being measured; choose another name")
    check_output(output, CODE)
