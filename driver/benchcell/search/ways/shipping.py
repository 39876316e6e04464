"""Tries the winner's package in a new process, before it is handed over."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from benchcell_child.contract.messages import Prepare, Prepared
from benchcell_child.contract.packages import PackageTried, TryPackage

from ...cells import EAGER, Member
from ...measure.runner import Host
from ...processes.log import Log
from ...results.records import Record
from . import choices

_EXACT_DB = 200.0  # for outputs that equal eager's


def try_package(way: Member, record: Record, host: Host) -> Record:
    """Returns the record with the new process's time and memory. Raises Fault if it is wrong."""
    folder, log = way.cell.fuser.package, Log()
    assert folder is not None
    if not Path(folder).exists():  # the search was on another machine, or in an earlier command
        host.run_job(way, log, Prepare(first=False), Prepared)
    is_rough = choices.loses_precision(record)
    snr_db = (record.accuracy or {}).get("snr_db")
    job = TryPackage(folder, _EXACT_DB if snr_db is None else snr_db, not is_rough)
    eager = way.with_cell(fuser=EAGER, workload=way.cell.workload.in_baseline_dtype())
    tried = host.run_job(eager, log, job, PackageTried)
    return replace(record, startup_s=tried.startup_s, process_memory_bytes=tried.memory_bytes)
