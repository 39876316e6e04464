"""What the driver tells each worker once, and how a group is translated to a worker and back."""

from __future__ import annotations

import dataclasses
import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from benchcell_child.contract.catalogue import split_file_reference

from ..cells import Group, Member
from ..machine import cpus
from ..machine.description import build_facts
from ..results.decoding import record_from_json
from ..results.fingerprint import fingerprint
from ..results.records import Measured, to_json
from .file_bundle import FileBundle

TOPIC = "benchcell"  # of the events in which workers send progress and notices

_OF_A_MACHINE = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CXX", "LD_PRELOAD")


def travels(name: str, value: str) -> bool:
    """Whether one of torch's variables means the same on another machine."""
    return name not in _OF_A_MACHINE and not os.path.isabs(value)


@dataclass(frozen=True)
class Job:
    key: str  # also of a Dask task that lives for as long as the driver does
    launch: str
    python: str  # the driver's, which on a worker means the worker's
    other_pythons: tuple[str, ...]
    variables: Mapping[str, str]
    luggage: FileBundle


def on_worker(member: Member, job: Job, root: str) -> Member:
    def moved(reference: str) -> str:
        return root + reference if split_file_reference(reference) else reference

    cell, side, workload = member.cell, member.side, member.cell.workload
    workload = dataclasses.replace(
        workload,
        model=moved(workload.model),
        folder=workload.folder and root + workload.folder,
        files={name: root + path for name, path in workload.files.items()},
        threads=cpus.usable_count()
        if "threads=all" in cell.id.split("/")[3:]
        else workload.threads,
    )
    fuser = dataclasses.replace(cell.fuser, use=moved(cell.fuser.use))
    side = dataclasses.replace(
        side,
        python=sys.executable if side.python == job.python else side.python,
        pythonpath=tuple(root + path for path in side.pythonpath),
    )
    return Member(dataclasses.replace(cell, workload=workload, fuser=fuser), side, member.skip)


def for_driver(result: Measured, root: str) -> Measured:
    """With the paths that the user knows."""
    record = record_from_json(
        json.loads(to_json(result.record).replace(json.dumps(root)[1:-1], ""))
    )
    return dataclasses.replace(
        result,
        record=record,
        log=result.log.replace(root, ""),
        sources={path.removeprefix(root): digest for path, digest in result.sources.items()},
    )


def fingerprinted(group: Group, results: list[Measured]) -> list[Measured]:
    """As the driver will work it out when it resumes."""
    found = []
    for member, result in zip(group.members, results):
        mark = fingerprint(
            member, group.members[0], group.stopping, build_facts(result.build), result.sources
        )
        record = dataclasses.replace(result.record, fingerprint=mark)
        found.append(dataclasses.replace(result, record=record))
    return found
