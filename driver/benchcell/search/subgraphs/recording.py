"""A recording of a cell's graphs, any part of which can be written as a script and judged."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchcell_child.contract.outcomes import Phase, Status
from benchcell_child.contract.subgraphs import (
    SCRIPT,
    WRONG_KINDS,
    CheckScript,
    Finding,
    GraphsRecorded,
    RecordGraphs,
    ScriptChecked,
    ScriptWritten,
    Stage,
    WriteScript,
)
from benchcell_child.contract.workload import Workload

from ...cells import Member
from ...processes.faults import Fault
from ...processes.log import Log
from ...processes.machine.environment import torch_variables
from ...processes.scratch import remove_tree
from ...results.narrowed import Outcome
from .reduction import Positions
from .steps import Steps, under_steady, with_fuser

_AFFECT_COMPILING = ("TORCHINDUCTOR_", "TORCHDYNAMO_", "ATEN_", "ONEDNN_", "DNNL_", "NVIDIA_TF32_")


@dataclass(frozen=True)
class Recording:
    """The graphs that leave one stage. Its scripts import the model's file if `imports_model`."""

    steps: Steps
    member: Member
    finding: Finding
    job: RecordGraphs
    graphs: GraphsRecorded
    tolerance: float | None
    imports_model: bool = False
    is_steady: bool = False  # a cut graph returns more tensors, whose page faults would mislead
    judged: set[str] = field(default_factory=set)  # the names of the subgraphs

    @property
    def everything(self) -> Positions:
        operations = enumerate(self.graphs.operations)
        return tuple(i for i, one in operations if self.imports_model or not one.is_custom)

    def write(self, positions: Positions, folder: Path, seen: Outcome) -> ScriptWritten:
        """Writes a script that looks for the fault that was `seen`. Raises Fault if that fails."""
        variables = torch_variables({**os.environ, **dict(self.member.side.env)}).items()
        job = WriteScript(
            recording=self.job.folder,
            positions=positions,
            folder=str(folder),
            finding=self.finding,
            imports_model=self.imports_model,
            is_steady=self.is_steady,
            tolerance=self.tolerance,
            kind=self.finding if self.finding is Finding.SLOWER else seen.status,
            slower_from=math.sqrt(1 / (seen.speedup or 1)),
            variables={
                k: x for k, x in variables if k.startswith(_AFFECT_COMPILING) and "/" not in x
            },
        )
        member = self._of_script(folder, has_backward=False)
        self.steps.session.progress(self.member.cell.id, Phase.BUILD)
        return self.steps.session.host.run_job(member, Log(), job, ScriptWritten)

    def judge(self, positions: Positions, attempt: int = 1) -> Outcome:
        """Compiles a subgraph. For a fault other than speed, the status is the kind of fault."""
        return self._step(positions, attempt)[""]

    def wrong_tensors(self, positions: Positions) -> set[str]:
        """Returns the names of a subgraph's wrong tensors. Gradients count as one."""
        return {name.rpartition(".")[2] for name in self._step(positions, 1) if name}

    def _step(self, positions: Positions, attempt: int) -> dict[str, Outcome]:
        name = self._name(positions)
        self.judged.add(name)
        return self.steps.taken(name, lambda: self._run(positions, {"": ""}, attempt), attempt)

    def judge_changes(self, positions: Positions, codes: Mapping[str, str]) -> dict[str, Outcome]:
        """Takes a quick look at a subgraph after each of some pieces of code."""
        name = f"changes to {self._name(positions)}"
        return self.steps.taken(name, lambda: self._run(positions, codes, 1)) if codes else {}

    def reproduces(self, folder: Path, log: Log) -> bool:
        """Whether a script that has been written finds its fault, with no module preloaded."""
        member = self._of_script(folder, has_backward=False)
        outcome = self._check(replace(member, side=replace(member.side, preload=())), folder, log)[
            ""
        ]
        if outcome.reason:
            log.write(f"{outcome.reason}\n".encode())
        return self.is_the_fault(outcome)

    def is_the_fault(self, outcome: Outcome) -> bool:
        """Whether a subgraph fails in the way that the cell does."""
        if outcome.status in (Status.OK, Status.SKIPPED):
            return False
        return (outcome.status in WRONG_KINDS) == (self.finding is Finding.WRONG)

    def _name(self, positions: Positions) -> str:
        runs = itertools.groupby(enumerate(positions), lambda pair: pair[1] - pair[0])
        spans = ([position for _, position in run] for _, run in runs)
        listed = ",".join(f"{x[0]}-{x[-1]}" if x[1:] else str(x[0]) for x in spans)
        how = ", with the model" * self.imports_model + ", steady" * self.is_steady
        return f"{self.job.stage}'s operators {listed}{how}"

    def _run(
        self, positions: Positions, codes: Mapping[str, str], attempt: int
    ) -> dict[str, Outcome]:
        folder = self.steps.session.host.new_folder()
        try:
            member = self._of_script(folder, self.write(positions, folder, Outcome()).has_backward)
            ways = {
                k: with_fuser(member, k or "subgraph", prelude=code) for k, code in codes.items()
            }
            if self.finding is Finding.SLOWER:
                return self.steps.against_eager(ways, attempt)
            checked = {name: self._check(way, folder, Log()) for name, way in ways.items()}
            return checked.get("") or {name: outcomes[""] for name, outcomes in checked.items()}
        except Fault as fault:
            return dict.fromkeys(codes, Outcome(status=Status.SKIPPED, reason=fault.reason))
        finally:
            remove_tree(folder)

    def _check(self, member: Member, folder: Path, log: Log) -> dict[str, Outcome]:
        """Returns the outcome under an empty name, and again under that of each wrong tensor."""
        session = self.steps.session
        session.progress(self.member.cell.id, Phase.COMPILE)
        try:
            found = session.host.run_job(member, log, CheckScript(str(folder)), ScriptChecked)
        except Fault as fault:
            status = fault.status if fault.status is Status.CRASHED else Status.SKIPPED
            return {"": Outcome(status=status, reason=fault.reason)}
        outcome = Outcome(status=found.kind or Status.OK, reason=found.detail or None)
        return {"": outcome, **dict.fromkeys(found.tensors, Outcome(status=found.kind))}

    def _of_script(self, folder: Path, has_backward: bool) -> Member:
        cell = self.member.cell
        workload = Workload(
            f"{folder / SCRIPT}:factory",
            mode="backward" if has_backward else "eval",
            device=cell.workload.device,
            threads=cell.workload.threads,
            dynamic="static" if cell.workload.dynamic == "static" else "all",
            cache=cell.workload.cache,
        )
        fuser = replace(cell.fuser, quantize=None, function=None)
        cell = replace(cell, workload=workload, fuser=fuser, check=False, latency_calls=0)
        member = Member(cell, replace(self.member.side, suite=None))
        return under_steady(member) if self.is_steady else member


def recordings(
    steps: Steps, member: Member, finding: Finding, stage: str, trial: Path, tolerance: float | None
) -> Iterator[Recording | Fault]:
    """Yields the recordings in which to look for a fault of this stage's, the likeliest first."""
    session = steps.session
    before = [Stage.AOT_AUTOGRAD] * (stage == Stage.INDUCTOR) + [Stage.DYNAMO]
    is_steady = finding is Finding.SLOWER and member.cell.workload.device == "cpu"
    for earlier in before:
        steps.require_time()
        folder, is_checked = session.host.new_folder(), finding is Finding.WRONG
        job = RecordGraphs(str(folder), earlier, is_checked, str(trial) if trial.exists() else None)
        session.progress(member.cell.id, Phase.COMPILE)
        try:
            graphs = session.host.run_job(member, Log(), job, GraphsRecorded)
        except Fault as fault:
            yield fault
            continue
        steps.journal.note_files(graphs.sources)
        alone = Recording(steps, member, finding, job, graphs, tolerance, is_steady=is_steady)
        yield alone
        if graphs.knows_model:
            yield replace(alone, imports_model=True)
        if is_steady:  # the loss may be in the page faults themselves
            yield replace(alone, is_steady=False)
        remove_tree(folder)
