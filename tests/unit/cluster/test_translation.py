"""Paths on the way to a worker and back."""

from saved_runs import record

from benchcell.execute.cluster import translation
from benchcell.execute.cluster.job import job_for
from benchcell.processes.machine.launch_context import Launch
from benchcell.results.records import CellWarning, Measured, ProcessSamples

ROOT = "/scratch/job-1"


def test_a_worker_uses_its_own_copy_of_the_model_and_its_own_number_of_cpus(planner, monkeypatch):
    (planner.folder / "m.py").write_text("def net(): ...")
    groups = planner.groups("fusers: eager\nthreads: [1, all]\nbenchmarks: {model: m.py:net}")
    job = job_for(groups, Launch.FORK, print)
    monkeypatch.setattr(translation.cpus, "usable_count", lambda: 96)
    members = [translation.on_worker(group.members[0], job, ROOT) for group in groups]
    assert [member.cell.workload.threads for member in members] == [1, 96]
    assert members[0].cell.workload.model == f"{ROOT}{planner.folder}/m.py:net"


def result_with(path):
    fields = {
        "reason": f"cannot open {path}",
        "warnings": (CellWarning("unchecked", f"see {path}"),),
        "evidence": {"graphs": 2, "graph_break_reasons": [f"print at {path}:3"]},
        "accuracy": {"note": f"{path} raised"},
        "processes": (ProcessSamples(sources=(path,)),),
    }
    return Measured(record("eager", **fields), f'File "{path}"', sources={path: "digest"})


def test_a_result_comes_back_with_the_users_paths():
    on_worker = result_with(f"{ROOT}/home/me/m.py")
    assert translation.for_driver(on_worker, ROOT) == result_with("/home/me/m.py")
