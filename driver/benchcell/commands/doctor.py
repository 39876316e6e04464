"""Tries each fuser and device on a small model, in the same way as a run would."""

from __future__ import annotations

from dataclasses import dataclass

from benchcell_child.contract.catalogue import FUSERS
from benchcell_child.contract.workload import Fuser, Workload

from ..cells import EAGER, Cell, Group, Member, Side, Stopping
from ..errors import InputError
from ..execute.session import Session
from ..manifest.benchmarks import Benchmark
from ..manifest.overrides import Overrides
from ..manifest.targets import load_targets
from ..requests.commands import DoctorRequest
from ..results.records import Record, Status
from .planning import find_interpreter

_DEVICES = ("cpu", "cuda", "mps", "xpu", "xla")


@dataclass(frozen=True)
class DeviceCheck:
    """How eager did on one device and, if eager works there, how each fuser did."""

    device: str
    eager: Record
    fusers: dict[str, Record]


@dataclass(frozen=True)
class DoctorResult:
    """The interpreter that was tried, and what works with it."""

    python: str
    devices: list[DeviceCheck]


def doctor(request: DoctorRequest, session: Session) -> DoctorResult:
    """Tries eager on each device, and then each fuser on the devices where eager works."""
    listener = session.listener
    benchmark = read_request(request, session, _DEVICES)
    side = Side(find_interpreter(request.python))
    checks = []
    with session.open(request.launch):
        listener.start(len(benchmark.devices))
        for device in benchmark.devices:
            eager = try_eager(device, side, session)
            records = {}
            if eager.status is Status.OK:
                for fuser in (variant.fuser for variant in benchmark.variants):
                    is_eager = fuser.use == "eager"
                    records[fuser.name] = eager if is_eager else _try(fuser, device, side, session)
            checks.append(DeviceCheck(device, eager, records))
            listener.finished([(device, eager.status.value)])
    return DoctorResult(side.python, checks)


def read_request(
    request: DoctorRequest, session: Session, default_devices: tuple[str, ...]
) -> Benchmark:
    """Reads the fusers and devices as a benchmark's, so that a mistake gets `run`'s message."""
    devices = request.devices or default_devices
    words = {"fusers": request.fusers or tuple(FUSERS), "devices": devices}
    (benchmark,) = load_targets(["pointwise"], Overrides(words), session.listener.notice)
    return benchmark


def try_eager(device: str, side: Side, session: Session) -> Record:
    """Returns the record of a small eager model, which shows whether the device works."""
    eager = _try(EAGER, device, side, session)
    if eager.launch is None:  # no child started, so the interpreter itself is unusable
        raise InputError(f"--python: {eager.reason}")
    return eager


def _try(fuser: Fuser, device: str, side: Side, session: Session) -> Record:
    model = FUSERS.get(fuser.use, FUSERS["eager"]).proof_model
    name = f"{fuser.name} on {device}"
    workload = Workload(model, device=device)
    cell = Cell(id=name, full_id=name, benchmark=model, workload=workload, fuser=fuser)
    return session.measure(Group((Member(cell, side),), Stopping(quick=True)))[0].record
