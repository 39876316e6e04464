"""Gets the config and the real weights of a model by name, before any of its cells is started."""

from __future__ import annotations

from collections.abc import Sequence

from benchcell_child.contract.downloads import FindModel, ModelFound
from benchcell_child.contract.outcomes import Phase, Status

from ..cells import EAGER, Member
from ..processes.faults import Fault
from ..processes.log import Log
from .member_state import MemberState
from .runner import Host, Progress

_LIMIT_S = 3600.0  # a cell's own `timeout` is not meant for a download


class ModelFinder:
    """Looks for each model once on each side, so that all the groups get the same answer."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._found: dict[tuple[object, ...], ModelFound] = {}

    def find(self, member: Member, log: Log) -> ModelFound:
        """Downloads what is missing. Raises Fault if the child fails for another reason."""
        workload = member.cell.workload
        key = (
            member.side.template,
            workload.model,
            *workload.files.values(),
            workload.shape.get("task"),  # which may choose another class
            bool(workload.texts),  # which needs a tokenizer
            workload.wants_real_weights,
        )
        if key not in self._found:
            limit_s = max(member.cell.timeout_s, _LIMIT_S)
            plain = member.with_cell(fuser=EAGER, memory_limit_bytes=None, timeout_s=limit_s)
            found = self._host.run_job(plain, log, FindModel(download=False), ModelFound)
            self._found[key] = self._download(plain, log) if found.download_may_help else found
        return self._found[key]

    def _download(self, member: Member, log: Log) -> ModelFound:
        workload = member.cell.workload
        what = f"the config of {workload.model}"
        if workload.wants_real_weights:
            what = f"the weights of {workload.model}; `pretrained: false` in the shape avoids that"
        self._host.notice(f"downloading {what}")
        return self._host.run_job(member, log, FindModel(download=True), ModelFound)


def settle_weights(states: Sequence[MemberState], host: Host, progress: Progress) -> None:
    """Gives a group's members real weights if all of them can have those, or else random ones."""
    missing = None
    for state in states:
        workload = state.member.cell.workload
        is_on_the_hub = (
            workload.model.startswith("hf:") and workload.model[3:] not in workload.files
        )
        if not state.healthy or not (workload.wants_real_weights or is_on_the_hub):
            continue
        progress(state.member.cell.id, Phase.START)
        try:
            found = host.find_model(state.member, state.log)
        except Fault as fault:
            state.fault = fault
            continue
        if not found.has_config:
            state.fault = Fault(Status.ERROR, f"{workload.model}: {found.problem}", Phase.BUILD)
        elif found.problem and workload.shape.get("pretrained"):
            reason = f"the shape has `pretrained: true`, but {found.problem}"
            state.fault = Fault(Status.ERROR, reason, Phase.BUILD)
        elif found.problem and not missing:
            missing = found.problem
            host.notice(f"{workload.model} gets random weights, because {missing}")
    for state in states if missing else ():
        state.member = state.member.with_workload(missing_weights=missing)
